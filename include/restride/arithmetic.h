#pragma once

#include <type_traits>
#include <variant>

#include "restride/export.h"
#include "restride/scalar.h"
#include "restride/value.h"

// Arithmetic on symbolic values. A plan does it in the same pass as the moves around it, on the CPU.
//
// Operands broadcast as NumPy's do. They must have one dtype, which is bool, an integer, or a float
// of 16 bits or more; astype() converts. A number beside a Value takes that Value's dtype and is
// fixed in the plan. For a number that changes from run to run, use a placeholder of rank 0.
//
// Each operation rounds once, and none is reordered or merged with another. Integers wrap.

namespace restride {

/// A Value, or a number.
class ValueOrNumber {
 public:
  ValueOrNumber(const Value& value) : content_(value) {}
  template <class Number>
    requires std::is_arithmetic_v<Number>
  ValueOrNumber(Number number) : content_(Scalar(number)) {}

  const std::variant<Value, Scalar>& content() const { return content_; }

 private:
  std::variant<Value, Scalar> content_;
};

// At least one operand of each function must be a Value.

RESTRIDE_API Value operator+(const ValueOrNumber& a, const ValueOrNumber& b);
RESTRIDE_API Value operator-(const ValueOrNumber& a, const ValueOrNumber& b);
RESTRIDE_API Value operator*(const ValueOrNumber& a, const ValueOrNumber& b);
/// For floats.
RESTRIDE_API Value operator/(const ValueOrNumber& a, const ValueOrNumber& b);
inline Value operator-(const Value& x) { return neg(x); }

inline Value square(const Value& x) { return x * x; }
/// For floats.
RESTRIDE_API Value sqrt(const Value& x);

/// NaN if either operand is.
RESTRIDE_API Value minimum(const ValueOrNumber& a, const ValueOrNumber& b);
RESTRIDE_API Value maximum(const ValueOrNumber& a, const ValueOrNumber& b);
inline Value clip(const Value& x, const ValueOrNumber& lowest, const ValueOrNumber& highest) {
  return minimum(maximum(x, lowest), highest);
}
inline Value relu(const Value& x) { return maximum(x, 0); }

/// Comparisons give a Value of bools, one for each cell.
RESTRIDE_API Value operator==(const ValueOrNumber& a, const ValueOrNumber& b);
RESTRIDE_API Value operator!=(const ValueOrNumber& a, const ValueOrNumber& b);
RESTRIDE_API Value operator<(const ValueOrNumber& a, const ValueOrNumber& b);
RESTRIDE_API Value operator<=(const ValueOrNumber& a, const ValueOrNumber& b);
inline Value operator>(const ValueOrNumber& a, const ValueOrNumber& b) { return b < a; }
inline Value operator>=(const ValueOrNumber& a, const ValueOrNumber& b) { return b <= a; }

/// `a` where `condition` is true, and `b` elsewhere. The condition has dtype bool.
RESTRIDE_API Value where(const Value& condition, const ValueOrNumber& a, const ValueOrNumber& b);

/// For integers. For bools they are the logical operations.
RESTRIDE_API Value operator&(const ValueOrNumber& a, const ValueOrNumber& b);
RESTRIDE_API Value operator|(const ValueOrNumber& a, const ValueOrNumber& b);
RESTRIDE_API Value operator^(const ValueOrNumber& a, const ValueOrNumber& b);
RESTRIDE_API Value operator~(const Value& x);

/// For integers. A count that is negative, or not below the width, shifts all bits out.
RESTRIDE_API Value operator<<(const ValueOrNumber& x, const ValueOrNumber& count);
RESTRIDE_API Value operator>>(const ValueOrNumber& x, const ValueOrNumber& count);

}  // namespace restride
