#include "plan/describe.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "core/fail.h"
#include "core/layout.h"

namespace restride::plan {
namespace {

/// A table shows this many pieces from its start and from its end.
constexpr std::size_t kShownAtEachEnd = 20;

constexpr std::size_t kShownFormulas = 4;

using Row = std::array<std::string, 5>;

std::string size_text(std::int64_t bytes) {
  constexpr std::array kUnits = {" B", " KiB", " MiB", " GiB", " TiB"};
  auto size = static_cast<double>(bytes);
  std::size_t unit = 0;
  for (; size >= 1024 && unit + 1 < kUnits.size(); ++unit) size /= 1024;
  return to_text(std::round(size * 10) / 10, kUnits[unit]);
}

std::string buffer_name(Buffer buffer) {
  if (buffer.space == Buffer::kWorkspace) return "workspace";
  if (buffer.space == Buffer::kConstants) return "constant";
  return to_text(buffer.space == Buffer::kInput ? "input " : "output ", buffer.index);
}

std::string side_text(Buffer buffer, std::int64_t offset, const map::Loops& loops,
                      std::int64_t map::Loop::* step) {
  if (buffer.space == Buffer::kConstants) return buffer_name(buffer);
  Dims steps;
  for (const map::Loop& loop : loops) steps.push_back(loop.*step);
  return to_text(buffer_name(buffer), " at ", offset, " by ", steps);
}

Row piece_row(std::size_t number, const Piece& piece, Buffer target, std::string kernel) {
  std::string counts;
  for (const map::Loop& loop : piece.loops) {
    counts += to_text(counts.empty() ? "" : " x ", loop.count);
  }
  std::string from = side_text(piece.source, piece.src, piece.loops, &map::Loop::src_step);
  if (piece.shift_list != Piece::kNoShifts) from += " + run-time start";
  if (!piece.cell_ops.empty()) from += to_text(", ", piece.cell_ops);
  return {to_text(number), counts.empty() ? "1" : counts, from,
          side_text(target, piece.dst, piece.loops, &map::Loop::dst_step), std::move(kernel)};
}

Row addend_row(std::size_t number, const Addend& addend, Buffer target) {
  Row row = piece_row(number, addend, target, "add");
  const std::int64_t times = map::cell_count({0, 0, addend.repeats});
  if (times > 1) row[1] += to_text(", ", times, " times");
  if (addend.signs) row[2] += to_text(", by the signs of ", buffer_name(addend.signs->buffer));
  if (addend.dst_shift_list != Piece::kNoShifts) row[3] += " + run-time start";
  return row;
}

std::string table_text(const std::vector<Row>& rows) {
  std::array<std::size_t, std::tuple_size_v<Row>> widths = {};
  for (const Row& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::string text;
  for (const Row& row : rows) {
    text += '\n';
    for (std::size_t i = 0; i < row.size(); ++i) {
      text += "  " + row[i] + std::string(widths[i] - row[i].size(), ' ');
    }
    text.erase(text.find_last_not_of(' ') + 1);
  }
  return text;
}

/// Where the largest of the patches lies.
std::string patches_text(const std::vector<Patch>& patches) {
  const Patch& patch = *std::max_element(patches.begin(), patches.end(), [](auto& a, auto& b) {
    return cell_count(a.extents) < cell_count(b.extents);
  });
  std::string text = buffer_name(patch.buffer);
  if (patch.buffer.space != Buffer::kConstants) {
    text += to_text(" at ", patch.offset, " by ", patch.strides);
  }
  if (patch.shift_list != Piece::kNoShifts) text += " + run-time start";
  if (!patch.cell_ops.empty()) text += to_text(", ", patch.cell_ops);
  if (patches.size() > 1) text += to_text(", and ", patches.size() - 1, " more");
  return text;
}

std::string formula_text(const Formula& formula) {
  std::vector<Row> rows;
  for (const Instruction& instruction : formula.instructions) {
    const Computation& computation = instruction.computation;
    std::string text(computation.op == Op::kCall ? computation.name : name_of(computation.op));
    if (computation.op == Op::kRead) text += to_text(" ", patches_text(formula.operands[instruction.operand]));
    for (const std::uint16_t argument : instruction.arguments()) text += to_text(" %", argument);
    rows.push_back({to_text("  %", rows.size()), DType(instruction.result).name(), text});
  }
  for (const Formula::Result& result : formula.results) {
    rows.push_back({"", "", to_text("write %", result.line, " to ", patches_text(result.patches))});
  }
  return to_text("\n  formula on ", formula.shape, " cells:", table_text(rows));
}

std::string pass_text(const Pass& pass, const Executable& executable) {
  std::size_t total = 0;
  for (const Target& target : pass.targets) total += target.pieces.size() + target.addends.size();
  std::vector<Row> rows = {{"piece", "cells", "from (bytes)", "to (bytes)", "kernel"}};
  std::size_t number = 0;
  const auto add_row = [&](const auto& make_row) {
    if (number < kShownAtEachEnd || number + kShownAtEachEnd >= total) {
      rows.push_back(make_row());
    } else if (number == kShownAtEachEnd) {
      rows.push_back({"..."});
    }
    ++number;
  };
  for (const Target& target : pass.targets) {
    for (const Piece& piece : target.pieces) {
      add_row([&] {
        return piece_row(number, piece, target.buffer,
                         target.sums() ? "start sum" : executable.kernel_name(piece));
      });
    }
    for (const Addend& addend : target.addends) {
      add_row([&] { return addend_row(number, addend, target.buffer); });
    }
  }
  std::string text = to_text(total, total == 1 ? " piece" : " pieces");
  const std::size_t formulas = pass.formulas.size();
  if (formulas > 0) {
    text = to_text(total == 0 ? "" : text + " and ", formulas, formulas == 1 ? " formula" : " formulas");
  }
  if (total > 0) text += table_text(rows);
  for (std::size_t i = 0; i < std::min(formulas, kShownFormulas); ++i) {
    text += formula_text(pass.formulas[i]);
  }
  return formulas > kShownFormulas ? text + "\n  ..." : text;
}

}  // namespace

std::string describe(const Program& program, const Executable& executable) {
  std::string text = "plan for";
  const std::size_t shown = std::min(program.outputs.size(), kShownAtEachEnd);
  for (std::size_t i = 0; i < shown; ++i) {
    text += to_text(i == 0 ? " " : ", ", program.outputs[i].dtype, " ", program.outputs[i].shape);
  }
  if (shown < program.outputs.size()) text += ", ...";
  text += program.passes.size() == 1
              ? ": 1 pass, no workspace"
              : to_text(": ", program.passes.size(), " passes through a workspace of ",
                        size_text(program.workspace_bytes));
  text += to_text("; reads ", size_text(program.bytes_read), ", writes ",
                  size_text(program.bytes_written));
  for (std::size_t i = 0; i < program.passes.size(); ++i) {
    text += to_text("\npass ", i + 1, ": ", pass_text(program.passes[i], executable));
  }
  return text;
}

}  // namespace restride::plan
