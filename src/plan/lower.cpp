#include "plan/lower.h"

#include <algorithm>
#include <unordered_map>

#include "core/fail.h"
#include "core/layout.h"
#include "map/strides.h"
#include "plan/formulas.h"
#include "plan/nibble_pairs.h"
#include "plan/workspace.h"

namespace restride::plan {
namespace {

/// The temporary that a result copies byte for byte, which can then be written in its place; or
/// null.
const map::Temporary* whole_temporary(const map::Map& result, const Layout& layout) {
  if (result.pieces.size() != 1) return nullptr;
  const map::Piece& piece = result.pieces[0];
  const auto* temporary = std::get_if<map::Temporary>(&piece.source->content);
  if (temporary == nullptr || !piece.cell_ops.empty() || piece.src != 0 || layout.odd_start ||
      temporary->map.dtype != layout.dtype ||
      cell_count(temporary->map.shape) != cell_count(layout.shape)) {
    return nullptr;
  }
  // No two cells of an output share a byte, so the same walk visits every cell of the temporary.
  return static_cast<const map::Walk&>(piece) == map::view_map(piece.source, layout).pieces[0]
             ? temporary
             : nullptr;
}

/// An output, and what is written to it.
struct Destination {
  map::Temporary cells;
  Layout layout;
  Location location;
  /// Turns the destinations of the pieces into offsets in `layout`.
  std::int64_t scale;
};

Destination output_destination(map::Map result, const Layout& layout, std::uint32_t index) {
  const Location location = {{Buffer::kOutput, index}};
  if (const map::Temporary* temporary = whole_temporary(result, layout)) {
    return {*temporary, Layout(layout.dtype, temporary->map.shape), location, layout.dtype.size()};
  }
  if (is_c_order(layout)) return {{std::move(result)}, layout, location, layout.dtype.size()};
  result.pieces = map::with_dst_strides(result, layout.strides);
  return {{std::move(result)}, layout, location, 1};
}

class Lowering {
 public:
  Lowering(std::string_view op, Span<const map::Source*> inputs) : op_(op), inputs_(inputs) {
    program_.inputs.reserve(inputs.size());
    for (const map::Source* input : inputs) {
      program_.inputs.push_back(std::get<map::Input>(input->content).layout);
    }
  }

  Program finish(std::vector<map::Map> results, std::vector<Layout> layouts) && {
    std::vector<Destination> destinations;
    destinations.reserve(results.size());
    std::vector<map::SourcePtr> read_by_outputs;
    for (std::uint32_t i = 0; i < results.size(); ++i) {
      destinations.push_back(output_destination(std::move(results[i]), layouts[i], i));
      map::for_each_read(destinations.back().cells, [&](const map::SourcePtr& source) {
        if (map::is_derived(*source)) read_by_outputs.push_back(source);
      });
    }
    if (!read_by_outputs.empty()) add_earlier_passes(read_by_outputs, destinations);

    Pass& last = program_.passes.emplace_back();
    last.targets.reserve(destinations.size());
    for (const Destination& output : destinations) {
      last.targets.push_back(
          make_target(output.cells, output.layout, output.location, output.scale));
    }
    if (!formulas_.empty()) add_formulas();
    program_.outputs = std::move(layouts);
    return std::move(program_);
  }

 private:
  /// Places the temporaries that the outputs wait for in the workspace, and adds their passes.
  void add_earlier_passes(const std::vector<map::SourcePtr>& read_by_outputs,
                          const std::vector<Destination>& outputs) {
    const std::vector<map::SourcePtr> sources = map::derived_sources(read_by_outputs);
    int last_pass = 0;
    for (const map::SourcePtr& source : sources) last_pass = std::max(last_pass, source->depth);
    program_.passes.resize(last_pass);
    formulas_.add_sources(sources);
    for (std::uint32_t i = 0; !formulas_.empty() && i < outputs.size(); ++i) {
      formulas_.add_output(outputs[i].cells, outputs[i].scale, i, last_pass);
    }
    formulas_.decide();

    std::unordered_map<const map::Source*, int> last_reading_pass;
    for (const map::SourcePtr& source : read_by_outputs)
      last_reading_pass[source.get()] = last_pass;
    std::vector<Claim> claims(sources.size());
    for (std::size_t i = sources.size(); i-- > 0;) {
      const map::Source& source = *sources[i];
      // A shifted source is read when its readers run.
      int pass = last_reading_pass[&source];
      if (const auto* temporary = std::get_if<map::Temporary>(&source.content)) {
        claims[i] = {bytes_of(temporary->map.dtype, cell_count(temporary->map.shape)),
                     {source.depth - 1, pass + 1}};
        pass = source.depth - 1;
      } else if (const auto* formula = std::get_if<map::Formula>(&source.content)) {
        if (!formulas_.is_direct(source)) {
          claims[i] = {bytes_of(source.dtype, cell_count(formula->shape)),
                       {source.depth - 1, pass + 1}};
        }
        pass = formulas_.pass_of(source);
      }
      map::for_each_read(source.content, [&](const map::SourcePtr& read) {
        if (!map::is_derived(*read)) return;
        int& last = last_reading_pass[read.get()];
        last = std::max(last, pass);
      });
    }
    program_.workspace_bytes = lay_out_workspace(claims);
    if (program_.workspace_bytes > kMaxBytes) {
      fail(ErrorKind::kValue, op_, "the workspace is too large: the limit is 2^56 bytes");
    }

    for (std::size_t i = 0; i < sources.size(); ++i) {
      const map::Source& source = *sources[i];
      Location location = {{Buffer::kWorkspace, 0},
                           claims[i].offset * units_per_byte(source.dtype)};
      if (const auto* shifted = std::get_if<map::Shifted>(&source.content)) {
        location = locate(shifted->base);
        location.shift_list = add_shifts(shifted->shifts, 1);
      } else if (std::holds_alternative<map::Temporary>(source.content)) {
        const auto& temporary = std::get<map::Temporary>(source.content);
        const DType dtype = temporary.map.dtype;
        const Location written = {location.buffer, claims[i].offset * units_per_byte(dtype)};
        program_.passes[source.depth - 1].targets.push_back(
            make_target(temporary, Layout(dtype, temporary.map.shape), written, dtype.size()));
      }
      located_[sources[i]] = location;
    }
  }

  /// A formula that is written straight to its readers leaves the pass of its own depth empty.
  void add_formulas() {
    const auto place = [&](const map::SourcePtr& source) { return locate(source); };
    formulas_.add_to(program_, place);
    std::erase_if(program_.passes,
                  [](const Pass& pass) { return pass.targets.empty() && pass.formulas.empty(); });
  }

  /// `scale` turns the destinations of the pieces into offsets in `layout`.
  Target make_target(const map::Temporary& cells, const Layout& layout, Location location,
                     std::int64_t scale) {
    const map::Map& map = cells.map;
    Target target = {.buffer = location.buffer,
                     .dtype = map.dtype,
                     .cells = cell_count(map.shape),
                     .footprint = footprint(layout).shifted(location.offset),
                     .nests = is_c_order(layout) || strides_nest(layout),
                     .pieces = {},
                     .sum_dtype = cells.sum_dtype};
    target.pieces.reserve(map.pieces.size());
    for (const map::Piece& piece : map.pieces) {
      if (formulas_.is_direct(*piece.source)) continue;
      const Location source = locate(piece.source);
      Piece& lowered = target.pieces.emplace_back(
          Piece{piece, source.buffer, piece.source->dtype, piece.cell_ops, source.shift_list});
      lowered.src += source.offset;
      lowered.dst = lowered.dst * scale + location.offset + layout.odd_start;
      for (map::Loop& loop : lowered.loops) loop.dst_step *= scale;
      if (source.buffer.space != Buffer::kConstants) {
        count(program_.bytes_read, bytes_of(lowered.source_dtype, map::cell_count(piece)));
      }
    }
    count(program_.bytes_written, bytes_of(map.dtype, target.cells));
    map::rejoin(target.pieces, [](const Piece& a, const Piece& b) {
      return a.source == b.source && a.cell_ops == b.cell_ops && a.shift_list == b.shift_list &&
             a.source_dtype == b.source_dtype;
    });
    if (target.dtype == DType::kFloat4Packed) pair_up(target, program_);
    for (const map::Addend& addend : cells.addends) {
      target.addends.push_back(make_addend(addend, map.dtype.size(), location.offset));
    }
    return target;
  }

  Addend make_addend(const map::Addend& addend, std::int64_t cell_size, std::int64_t offset) {
    const Location source = locate(addend.source);
    Addend lowered = {{addend, source.buffer, addend.source->dtype, addend.cell_ops},
                      addend.repeats};
    lowered.src += source.offset;
    lowered.dst = lowered.dst * cell_size + offset;
    for (map::Loop& loop : lowered.loops) loop.dst_step *= cell_size;
    if (!addend.dst_shifts.empty())
      lowered.dst_shift_list = add_shifts(addend.dst_shifts, cell_size);

    const std::int64_t cells = map::cell_count(addend);
    const std::int64_t times = map::cell_count({0, 0, addend.repeats});
    count(program_.bytes_read, bytes_of(lowered.source_dtype, cells * times));
    if (addend.signs) {
      const Location signs = locate(addend.signs);
      lowered.signs = {signs.buffer, signs.offset, addend.signs->dtype};
      count(program_.bytes_read, bytes_of(addend.signs->dtype, cells));
    }
    return lowered;
  }

  static void count(std::int64_t& total, std::int64_t bytes) { total = size_sum(total, bytes); }

  Location locate(const map::SourcePtr& source) {
    if (std::holds_alternative<map::Input>(source->content)) {
      return {{Buffer::kInput, input_index(source.get())}};
    }
    const auto [known, is_new] = located_.try_emplace(source);
    // Derived sources are placed before anything reads them, so a new one is a constant.
    if (is_new) known->second = add_constant(std::get<Constant>(source->content), source->dtype);
    return known->second;
  }

  std::uint32_t input_index(const map::Source* source) {
    // Pieces mostly come in the order of their inputs, which spares the table.
    for (const std::size_t guess : {last_input_, last_input_ + 1, std::size_t{0}}) {
      if (guess < inputs_.size() && inputs_[guess] == source) return last_input_ = guess;
    }
    if (input_indexes_.empty()) {
      for (std::size_t i = 0; i < inputs_.size(); ++i) input_indexes_.emplace(inputs_[i], i);
    }
    const auto found = input_indexes_.find(source);
    if (found == input_indexes_.end()) {
      fail(ErrorKind::kValue, op_, "an output reads the placeholder ",
           std::get<map::Input>(source->content).layout, ", but that is not among the inputs");
    }
    return last_input_ = found->second;
  }

  Location add_constant(const Constant& cell, DType dtype) {
    std::vector<unsigned char>& pool = program_.constants;
    const std::int64_t offset = std::ssize(pool);
    pool.resize(offset + round_up(std::ssize(cell), 16));
    std::copy(cell.begin(), cell.end(), pool.begin() + offset);
    return {{Buffer::kConstants, 0}, offset * units_per_byte(dtype)};
  }

  /// Returns their index in Program::shift_lists.
  std::int32_t add_shifts(const std::vector<map::Shift>& given, std::int64_t scale) {
    std::vector<Shift> shifts;
    for (const map::Shift& shift : given) {
      const Location starts = locate(shift.starts);
      shifts.push_back({starts.buffer, shift.starts->dtype.kind(),
                        starts.offset + shift.starts_offset, shift.extent, shift.max_start,
                        shift.stride * scale});
    }
    program_.shift_lists.push_back(std::move(shifts));
    return static_cast<std::int32_t>(program_.shift_lists.size() - 1);
  }

  std::string_view op_;
  Span<const map::Source*> inputs_;
  Program program_;
  Formulas formulas_;
  std::size_t last_input_ = 0;
  std::unordered_map<const map::Source*, std::size_t> input_indexes_;
  std::unordered_map<map::SourcePtr, Location> located_;
};

}  // namespace

Program lower(std::string_view op, Span<const map::Source*> inputs, std::vector<map::Map> results,
              std::vector<Layout> layouts) {
  return Lowering(op, inputs).finish(std::move(results), std::move(layouts));
}

}  // namespace restride::plan
