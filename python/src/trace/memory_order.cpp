#include "trace/memory_order.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <optional>

namespace restride::python {
namespace {

/// The axes from the outermost in memory to the innermost.
using Axes = Dims;

Axes c_order(std::size_t rank) {
  Axes axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

Axes reversed(Axes axes) {
  std::reverse(axes.begin(), axes.end());
  return axes;
}

Axes channels_last(std::size_t rank) {
  Axes axes = c_order(rank);
  std::rotate(axes.begin() + 1, axes.begin() + 2, axes.end());
  return axes;
}

bool can_be_channels_last(std::size_t rank) { return rank == 4 || rank == 5; }

Layout layout_in(DType dtype, const Dims& shape, const Axes& axes) {
  Layout layout = {dtype, shape, Dims(shape.size())};
  std::int64_t stride = dtype.size();
  for (std::size_t i = axes.size(); i-- > 0;) {
    layout.strides[axes[i]] = stride;
    stride *= std::max<std::int64_t>(shape[axes[i]], 1);
  }
  return layout;
}

/// Whether the layout has no gaps and lies in that order, axes of one cell aside.
bool is_dense_in(const Layout& layout, const Axes& axes) {
  std::int64_t stride = layout.dtype.size();
  for (std::size_t i = axes.size(); i-- > 0; stride *= layout.shape[axes[i]]) {
    if (layout.shape[axes[i]] != 1 && layout.strides[axes[i]] != stride) return false;
  }
  return true;
}

bool is_contiguous(const Layout& layout) {
  return cell_count(layout.shape) == 0 || is_c_order(layout);
}

bool is_only_fortran(const Layout& layout) {
  return !is_contiguous(layout) && is_dense_in(layout, reversed(c_order(layout.shape.size())));
}

/// The size of a model's stride along an axis of a result of `rank`; 0 if it has one cell there.
std::int64_t step_of(const Layout& model, std::int64_t axis, std::size_t rank) {
  axis -= static_cast<std::int64_t>(rank - model.shape.size());
  return axis >= 0 && model.shape[axis] != 1 ? std::abs(model.strides[axis]) : 0;
}

// restride's own rules.

Axes shared_order(std::size_t rank, Span<Layout> models) {
  static_assert(kMaxRank < 64);
  std::uint64_t inside[kMaxRank] = {};  // Bit b of word a: some model has b inside a.
  for (const Layout& model : models) {
    if (model.shape.size() != rank) return c_order(rank);
    const auto step = [&](std::size_t axis) {
      return model.shape[axis] > 1 ? std::abs(model.strides[axis]) : 0;
    };
    for (std::size_t a = 0; a < rank; ++a) {
      for (std::size_t b = 0; b < rank; ++b) {
        if (step(b) != 0 && step(a) > step(b)) inside[a] |= std::uint64_t{1} << b;
      }
    }
  }
  // Each axis in turn goes in front of the first that lies inside it, or else last.
  Axes axes;
  for (std::size_t axis = 0; axis < rank; ++axis) {
    const auto is_inside = [&](std::int64_t other) { return (inside[axis] >> other & 1) != 0; };
    const auto is_outside = [&](std::int64_t other) { return (inside[other] >> axis & 1) != 0; };
    const auto place = std::find_if(axes.begin(), axes.end(), is_inside);
    if (std::any_of(place, axes.end(), is_outside)) return c_order(rank);
    axes.insert(place, static_cast<std::int64_t>(axis));
  }
  return axes;
}

bool lies_in(const Layout& layout, const Axes& axes) {
  std::int64_t outer = INT64_MAX;
  for (const std::int64_t axis : axes) {
    const std::int64_t step = layout.shape[axis] > 1 ? std::abs(layout.strides[axis]) : 0;
    if (step > outer) return false;
    if (step != 0) outer = step;
  }
  return true;
}

Axes channels_last_if_shared(std::size_t rank, Span<Layout> models) {
  if (!can_be_channels_last(rank)) return c_order(rank);
  bool all_in_c_order = true;
  for (const Layout& model : models) {
    if (model.shape == Dims{0}) continue;  // A concat skips these.
    if (model.shape.size() != rank || !lies_in(model, channels_last(rank))) return c_order(rank);
    all_in_c_order &= lies_in(model, c_order(rank));
  }
  return all_in_c_order ? c_order(rank) : channels_last(rank);
}

// NumPy's rules.

Axes numpy_like(const Layout& model) {
  Axes axes = c_order(model.shape.size());
  if (is_contiguous(model)) return axes;
  if (is_only_fortran(model)) return reversed(axes);
  std::stable_sort(axes.begin(), axes.end(), [&](std::int64_t a, std::int64_t b) {
    return std::abs(model.strides[a]) > std::abs(model.strides[b]);
  });
  return axes;
}

Axes numpy_index(std::size_t rank, const Layout& model) {
  const auto added = static_cast<std::int64_t>(rank) - std::ssize(model.shape);
  Axes axes = c_order(rank);
  std::stable_sort(axes.begin() + (added + 1), axes.end(), [&](std::int64_t a, std::int64_t b) {
    return std::abs(model.strides[a - added]) > std::abs(model.strides[b - added]);
  });
  return axes;
}

/// An insertion sort. `passes(moving, other)` says whether an axis belongs in front of another, or
/// nothing if the models have no opinion, in which case the axis looks further.
template <class Passes>
Axes sorted_where_decided(Axes axes, Passes passes) {
  for (std::size_t i = 1; i < axes.size(); ++i) {
    std::size_t place = i;
    for (std::size_t j = i; j-- > 0;) {
      const std::optional<bool> verdict = passes(axes[i], axes[j]);
      if (verdict == false) break;
      if (verdict) place = j;
    }
    std::rotate(axes.begin() + place, axes.begin() + i, axes.begin() + i + 1);
  }
  return axes;
}

// In these two, an axis leaves C order only if every model that has a say wants it to.

Axes numpy_concat(std::size_t rank, Span<Layout> models) {
  return sorted_where_decided(c_order(rank), [&](std::int64_t moving, std::int64_t outer) {
    std::optional<bool> verdict;
    for (const Layout& model : models) {
      if (model.shape[moving] == 1 || model.shape[outer] == 1) continue;
      verdict =
          verdict.value_or(true) && step_of(model, moving, rank) > step_of(model, outer, rank);
    }
    return verdict;
  });
}

Axes numpy_ufunc(std::size_t rank, Span<Layout> models) {
  const auto lies_inside = [&](std::int64_t moving, std::int64_t inner) {
    std::optional<bool> verdict;
    for (const Layout& model : models) {
      const std::int64_t own = step_of(model, moving, rank);
      const std::int64_t other = step_of(model, inner, rank);
      if (own != 0 && other != 0) verdict = verdict.value_or(true) && own < other;
    }
    return verdict;
  };
  return reversed(sorted_where_decided(reversed(c_order(rank)), lies_inside));
}

// PyTorch's rules. The strides of axes of one cell count in them.

bool suggests_channels_last(const Layout& model) {
  const std::size_t rank = model.shape.size();
  if (!can_be_channels_last(rank) || cell_count(model.shape) == 0 || model.strides[1] == 0) {
    return false;
  }
  std::int64_t span = model.strides[1];
  for (const std::int64_t axis : reversed(channels_last(rank))) {
    if (model.strides[axis] < span || (axis == 0 && span == model.strides[1])) return false;
    span = model.strides[axis] * model.shape[axis];
  }
  return true;
}

/// The first model that tells two axes apart decides between them.
Axes torch_sorted(const Dims& shape, Span<Layout> models) {
  const std::size_t rank = shape.size();
  const auto stride_of = [&](const Layout& model, std::int64_t axis) {
    const std::int64_t own = axis - static_cast<std::int64_t>(rank - model.shape.size());
    return own >= 0 && model.shape[own] == shape[axis] ? model.strides[own] : 0;
  };
  const auto compare = [&](std::int64_t inner, std::int64_t outer) {
    for (const Layout& model : models) {
      const std::int64_t a = stride_of(model, inner);
      const std::int64_t b = stride_of(model, outer);
      if (a == 0 || b == 0) continue;
      if (a != b) return a < b ? -1 : 1;
      if (shape[inner] > shape[outer]) return 1;
    }
    return 0;
  };
  Axes inner_first = reversed(c_order(rank));
  for (std::size_t i = 1; i < rank; ++i) {
    for (std::size_t moving = i, j = i; j-- > 0;) {
      const int comparison = compare(inner_first[j], inner_first[moving]);
      if (comparison < 0) break;
      if (comparison > 0) std::swap(inner_first[j], inner_first[std::exchange(moving, j)]);
    }
  }
  return reversed(inner_first);
}

Layout with_strides_of(DType dtype, const Layout& model) {
  Layout layout = {dtype, model.shape, model.strides};
  for (std::int64_t& stride : layout.strides) stride = stride / model.dtype.size() * dtype.size();
  return layout;
}

Layout torch_elementwise(DType dtype, const Dims& shape, Span<Layout> models) {
  const std::size_t rank = shape.size();
  const auto all = [&](auto holds) { return std::all_of(models.begin(), models.end(), holds); };
  if (!models.empty() && all([&](const Layout& model) { return model.shape == shape; })) {
    if (all(is_contiguous)) return {dtype, shape};
    if (rank == 4 &&
        all([](const Layout& model) { return is_dense_in(model, channels_last(4)); })) {
      return layout_in(dtype, shape, channels_last(rank));
    }
    const Layout first = with_strides_of(dtype, models[0]);
    if (is_dense(first) &&
        all([&](const Layout& model) { return with_strides_of(dtype, model) == first; })) {
      return first;
    }
  }
  return layout_in(dtype, shape, torch_sorted(shape, models));
}

}  // namespace

Layout ordered_layout(DType dtype, const Dims& shape, MemoryOrder order, Span<Layout> models) {
  const std::size_t rank = shape.size();
  const auto in = [&](const Axes& axes) { return layout_in(dtype, shape, axes); };
  const bool has_like_model = !models.empty() && models[0].shape.size() == rank;
  switch (order) {
    case MemoryOrder::kC: break;
    case MemoryOrder::kFortran: return in(reversed(c_order(rank)));
    case MemoryOrder::kShared: return in(shared_order(rank, models));
    case MemoryOrder::kChannelsLast: return in(channels_last_if_shared(rank, models));
    case MemoryOrder::kNumpyLike:
      if (has_like_model) return in(numpy_like(models[0]));
      break;
    case MemoryOrder::kNumpyPad:
      if (is_only_fortran(models[0])) return in(reversed(c_order(rank)));
      break;
    case MemoryOrder::kNumpyConcat:
      if (has_like_model) return in(numpy_concat(rank, models));
      break;
    case MemoryOrder::kNumpyUfunc: return in(numpy_ufunc(rank, models));
    case MemoryOrder::kNumpyIndex: return in(numpy_index(rank, models[0]));
    case MemoryOrder::kTorchLike:
      if (models[0].shape == shape && is_dense(models[0]) && cell_count(shape) > 0) {
        return with_strides_of(dtype, models[0]);
      }
      return in(torch_sorted(shape, models));
    case MemoryOrder::kTorchFormat:
      if (has_like_model && std::all_of(models.begin(), models.end(), suggests_channels_last)) {
        return in(channels_last(rank));
      }
      break;
    case MemoryOrder::kTorchChannelsLast:
      if (can_be_channels_last(rank)) return in(channels_last(rank));
      break;
    case MemoryOrder::kTorchElementwise: return torch_elementwise(dtype, shape, models);
    case MemoryOrder::kTorchIndex: return in(torch_sorted(shape, models));
  }
  return {dtype, shape};
}

void bind_memory_order(nb::module_& module) {
  nb::enum_<MemoryOrder>(module, "Order")
      .value("C", MemoryOrder::kC)
      .value("FORTRAN", MemoryOrder::kFortran)
      .value("SHARED", MemoryOrder::kShared)
      .value("CHANNELS_LAST", MemoryOrder::kChannelsLast)
      .value("NUMPY_LIKE", MemoryOrder::kNumpyLike)
      .value("NUMPY_PAD", MemoryOrder::kNumpyPad)
      .value("NUMPY_CONCAT", MemoryOrder::kNumpyConcat)
      .value("NUMPY_UFUNC", MemoryOrder::kNumpyUfunc)
      .value("NUMPY_INDEX", MemoryOrder::kNumpyIndex)
      .value("TORCH_LIKE", MemoryOrder::kTorchLike)
      .value("TORCH_FORMAT", MemoryOrder::kTorchFormat)
      .value("TORCH_CHANNELS_LAST", MemoryOrder::kTorchChannelsLast)
      .value("TORCH_ELEMENTWISE", MemoryOrder::kTorchElementwise)
      .value("TORCH_INDEX", MemoryOrder::kTorchIndex);
}

}  // namespace restride::python
