#include "core/steps.h"

namespace restride {

void Steps::push(Step step) {
  // After neg or abs of the same type, abs makes that step idle, and so does a second neg.
  while (step.op != Step::kCast && size_ > 0) {
    const Step last = steps_[size_ - 1];
    if (last.op == Step::kAbs && step.op == Step::kAbs && last.result == step.result) return;
    if (last != Step{Step::kNeg, step.result}) break;
    steps_[--size_] = {};
    if (step.op == Step::kNeg) return;
  }
  steps_[size_++] = step;
}

void append(std::string& text, const Steps& steps) {
  for (const Step& step : steps) {
    if (&step != steps.begin()) text += ", ";
    if (step.op == Step::kCast) {
      text += "to " + DType(step.result).name();
    } else {
      text += step.op == Step::kNeg ? "neg" : "abs";
    }
  }
}

}  // namespace restride
