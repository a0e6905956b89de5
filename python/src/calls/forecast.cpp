#include "calls/forecast.h"

#include <algorithm>
#include <bit>

#include "arrays/call.h"

namespace restride::python {
namespace {

constexpr std::uint32_t kFirstSkips = 32;
constexpr std::uint32_t kMostSkips = 1024;
/// The first calls make operations and plans that the later ones find.
constexpr std::uint32_t kWarmUpCalls = 3;

class KindHasher {
 public:
  void add(nb::handle argument, int depth) {
    constexpr int kDepthSeen = 2;
    constexpr Py_ssize_t kItemsSeen = 2;
    PyObject* object = argument.ptr();
    if (const Library* library = library_of(argument)) {
      add(library->size_class_of(argument));
    } else if (PyBool_Check(object) || object == Py_None) {
      add(reinterpret_cast<std::uintptr_t>(object));
    } else if (PyUnicode_CheckExact(object)) {
      add(PyObject_Hash(object));
    } else if (depth < kDepthSeen && (PyList_Check(object) || PyTuple_Check(object))) {
      const Py_ssize_t size = PySequence_Fast_GET_SIZE(object);
      add(std::bit_width(static_cast<std::size_t>(size)));
      for (Py_ssize_t i = 0; i < std::min(size, kItemsSeen); ++i)
        add(PySequence_Fast_GET_ITEM(object, i), depth + 1);
    } else if (depth < kDepthSeen && PyDict_CheckExact(object)) {
      PyObject* item = nullptr;
      for (Py_ssize_t position = 0;
           position < kItemsSeen && PyDict_Next(object, &position, nullptr, &item);) {
        add(item, depth + 1);
      }
    } else {
      add(reinterpret_cast<std::uintptr_t>(Py_TYPE(object)));
    }
  }

  std::uint64_t hash = 0;

 private:
  void add(std::uint64_t word) { hash = (std::rotl(hash, 23) + word + 1) * 0x9e3779b97f4a7c15; }
};

}  // namespace

std::uint64_t Forecast::kind_of(const Arguments& arguments) {
  KindHasher hasher;
  for (PyObject* argument : arguments.positional) hasher.add(argument, 0);
  for (PyObject* argument : arguments.values) hasher.add(argument, 0);
  return hasher.hash;
}

bool Forecast::will_skip_recording(std::uint64_t kind) const {
  const History& history = histories_[kind % histories_.size()];
  return may_skip_ && history.kind == kind && history.skips_left > 0;
}

bool Forecast::skips_recording(std::uint64_t kind) {
  if (!will_skip_recording(kind)) return false;
  --history_of(kind).skips_left;
  return true;
}

void Forecast::note(std::uint64_t kind, const Ledger& ledger) {
  History& history = history_of(kind);
  if (history.kind != kind) history = {kind};
  // One call with a new shape among many with old ones is no loss.
  history.calls_preparing = ledger.shows_loss(true) ? history.calls_preparing + 1 : 0;
  if (ledger.shows_loss(false) || history.calls_preparing > kWarmUpCalls) {
    history.skips = history.skips_left = std::clamp(4 * history.skips, kFirstSkips, kMostSkips);
    has_losses_ = may_skip_;
  } else {
    history.skips = 0;
  }
}

}  // namespace restride::python
