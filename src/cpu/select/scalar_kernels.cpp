#include "cpu/select/scalar_kernels.h"

#include <cstring>

#include "cpu/conversion.h"
#include "cpu/sum_schedule.h"

namespace restride::cpu {
namespace {

template <class Visit>
void for_each_cell(char* dst, const char* src, const Box& box, Visit visit) {
  const BoxLoop& planes = box.planes;
  const BoxLoop& rows = box.rows;
  const BoxLoop& row = box.row;
  for (std::int64_t i = 0; i < planes.count; ++i) {
    for (std::int64_t j = 0; j < rows.count; ++j) {
      for (std::int64_t k = 0; k < row.count; ++k) {
        visit(dst + i * planes.dst_step + j * rows.dst_step + k * row.dst_step,
              src + i * planes.src_step + j * rows.src_step + k * row.src_step);
      }
    }
  }
}

template <class Total>
void sum_cells(char* dst, const char* src, const Box& box, const void* parameters) {
  const auto& given = *static_cast<const SumTerm::Parameters*>(parameters);
  for_each_cell(dst, src, box, [&](char* to, const char* from) {
    unsigned char cell[kMaxNumberBytes];
    DType dtype = given.source_dtype;
    std::memcpy(cell, from, dtype.size());
    for (const CellOp cell_op : given.cell_ops) {
      apply_cell_op(cell_op, dtype.kind(), dtype.size(), cell);
      dtype = cell_op.result;
    }
    const Number number = load_number(dtype.kind(), cell);
    if (given.mode == SumMode::kSign) {
      const auto value = part_as<double>(number.form, number.real);
      return store_unaligned(to, static_cast<Total>((value > 0) - (value < 0)));
    }
    const Total sign = given.mode == SumMode::kAddSigned
                           ? load_unaligned<Total>(given.signs + (to - given.totals))
                           : 1;
    for (std::int64_t part = 0; part < given.sum_dtype.size(); part += sizeof(Total)) {
      const Total term = sign * part_as<Total>(number.form, part == 0 ? number.real : number.imag);
      store_unaligned(to + part, given.mode == SumMode::kStart
                                     ? term
                                     : load_unaligned<Total>(to + part) + term);
    }
  });
}

}  // namespace

void scalar_cell_kernel(char* dst, const char* src, const Box& box, const void* parameters) {
  const auto& given = *static_cast<const CellKernel::ScalarOp*>(parameters);
  for_each_cell(dst, src, box, [&](char* to, const char* from) {
    unsigned char cell[kMaxNumberBytes];
    std::memcpy(cell, from, box.row.src_step);
    apply_cell_op(given.cell_op, given.kind, box.row.src_step, cell);
    std::memcpy(to, cell, box.row.dst_step);
  });
}

Kernel scalar_sum_kernel(DType sum_dtype) {
  return real_kind(sum_dtype.kind()) == DType::kFloat64 ? sum_cells<double> : sum_cells<float>;
}

}  // namespace restride::cpu
