#pragma once

#include "calls/lazy_arguments.h"
#include "record/run.h"

namespace restride::python {

/// One call of a fused function, from making its arguments lazy to making its results real.
class FusedCall {
 public:
  /// `places`: where else than in its arguments the function may leave arrays.
  FusedCall(FunctionMemory& function, Recording::Purpose purpose, nb::handle places);
  FusedCall(const FusedCall&) = delete;
  FusedCall& operator=(const FusedCall&) = delete;
  ~FusedCall();

  /// `out` is null, or what the result is written to unless the function writes to it.
  nb::object run(nb::handle function, const Arguments& given, nb::handle out);

  /// See Function::plan().
  nb::tuple plan(nb::handle function, const Arguments& given, nb::handle out);

  Recording& recording() { return *recording_; }
  bool was_recorded() const { return was_recorded_; }
  /// Whether the results are the new arrays that a pure chain gives.
  bool copied_results() const { return copied_results_; }

 private:
  class Results;

  nb::object call_lazily(nb::handle function, OwnedArguments& lazy);
  nb::object finish(nb::object result, nb::handle out);
  bool wrote_to(nb::handle out) const;
  void run_copies(const Results& results, Run& run);
  void end(const Arguments& given, nb::handle result);

  Ref<Recording> recording_;
  LazyArguments arguments_;
  EscapeSearch search_;
  nb::handle places_;
  bool was_recorded_ = false;
  bool copied_results_ = false;
};

}  // namespace restride::python
