#include <functional>

#include "helpers.h"

namespace restride::test {
namespace {

using enum DType::Kind;
using enum PadMode;

struct Row {
  std::function<void()> call;
  std::string error;
};

class Errors : public testing::Test {
 protected:
  View x(const Dims& shape, DType dtype = kFloat32) const { return {input_.data(), dtype, shape}; }
  View x(const Layout& layout) const { return {input_.data(), layout}; }
  MutableView out(const Dims& shape, DType dtype = kFloat32) const {
    return {output_.data(), dtype, shape};
  }
  MutableView out(const Layout& layout) const { return {output_.data(), layout}; }

  static Value value(const Dims& shape, DType dtype = kFloat32) {
    return Value(Layout(dtype, shape));
  }

  /// Each call must throw its error, and write nothing.
  void expect(const std::vector<Row>& rows) {
    std::memset(input_.data(), 0, kBytes);
    for (const Row& row : rows) {
      EXPECT_EQ(error_of(row.call), row.error);
      ASSERT_TRUE(output_.is_untouched()) << row.error;
    }
  }

 private:
  static constexpr std::int64_t kBytes = 4096;

  GuardedBuffer input_{kBytes};
  GuardedBuffer output_{kBytes};
};

TEST_F(Errors, ConcatAndStack) {
  const Value huge = value({std::int64_t{1} << 56}, kUInt8);
  expect({
      {[&] { concat({x({2, 4}), x({2, 5})}, 0, out({4, 4})); },
       "value concat: input 1 has shape (2, 5), but axis 1 must be 4 to match input 0"},
      {[&] { concat({x({2, 2}), x({0, 3})}, 0, out({2, 2})); },
       "value concat: input 1 has shape (0, 3), but axis 1 must be 2 to match input 0"},
      {[&] { concat({x({2, 2}), x({0})}, 0, out({2, 2})); },
       "value concat: input 1 has shape (0,), but its rank must be 2 to match input 0"},
      {[&] { concat({}, 0, out({0})); },
       "value concat: there are 0 inputs, but at least one is needed"},
      {[&] { concat({x(Dims{})}, 0, out({1})); },
       "value concat: input 0 has shape (), but must have an axis to join on"},
      {[&] { concat({x({0})}, 7, out({0})); }, "axis concat: axis 7 is out of bounds for rank 1"},
      {[&] { concat({x({2})}, kMin, out({2})); },
       "axis concat: axis -9223372036854775808 is out of bounds for rank 1"},
      {[&] { concat({x({2}), x({2})}, 0, out({5})); },
       "value concat: out has shape (5,), but must have the result's shape (4,)"},
      {[&] { concat({x({2}), x({2}, DType::opaque(4))}, 0, out({4})); },
       "type concat: input 1 has dtype opaque(4), which has no cast to float32"},
      {[&] { concat({value({2}), value({2}, kInt8)}); },
       "type concat: input 1 has dtype int8, but must match input 0's float32 unless a dtype is "
       "given"},
      {[&] { stack({x({2}), x({3})}, 0, out({2, 2})); },
       "value stack: input 1 has shape (3,), but axis 0 must be 2 to match input 0"},
      {[&] { stack({value(Dims(32, 1))}); },
       "value stack: the result has rank 33, but the limit is 32"},
  });
  // The lengths add up to 2^64, which wraps to an innocent 0.
  EXPECT_TRUE(error_of([&] {
                concat(std::vector(256, huge));
              }).starts_with("value concat: the result is too large"));
}

TEST_F(Errors, SliceAndSplit) {
  const Range all;
  expect({
      {[&] { slice(x({5}), {{.step = 0}}, {}, out({5})); },
       "value slice: the step of axis 0 is 0, but must not be zero"},
      {[&] { slice(x({2, 2}), {all, all}, {1, -1}, out({2, 2})); },
       "value slice: axes is (1, -1), but axis 1 must not be repeated"},
      {[&] { slice(x({2}), {all, all}, {}, out({2})); },
       "value slice: there are 2 ranges, but x has rank 1"},
      {[&] { slice(x({2, 2}), {all}, {0, 1}, out({2, 2})); },
       "value slice: axes is (0, 1), but there are 1 ranges"},
      {[&] { dynamic_slice(x({5}), x({1}), out({2})); },
       "type dynamic_slice: starts has dtype float32, but must hold integers"},
      {[&] { dynamic_slice(x({5}), x({2}, kInt32), out({2})); },
       "value dynamic_slice: starts has shape (2,), but must have shape (1,), one start per axis"},
      {[&] { dynamic_slice(x({5}), x({1}, kInt32), out({6})); },
       "value dynamic_slice: sizes is (6,), but must fit inside x's shape (5,)"},
      {[&] { split(value({5}), 2); },
       "value split: sections is 2, but must be positive and divide the 5 cells of axis 0"},
      {[&] { split(value({0}), kMax); },
       "value split: there are 9223372036854775807 parts, but the limit is 16777216"},
      {[&] { split(x({5}), 0, {out({2}), out({2})}); },
       "value split: the outputs end at (2, 4) on axis 0, but must cover its 5 cells"},
  });
}

TEST_F(Errors, Pad) {
  const auto with_constant = [&](DType dtype, const Scalar& constant) {
    pad(x({1}, dtype), {{1, 0}}, {{constant}}, out({2}, dtype));
  };
  expect({
      {[&] { pad(x({4}), {{-3, -2}}, kEdge, out({0})); },
       "value pad: the widths of axis 0 are (-3, -2), but cannot crop more than its 4 cells"},
      {[&] { pad(x({4}), {{-4, 2}}, kWrap, out({2})); },
       "value pad: the widths of axis 0 are (-4, 2), but must leave one of its 4 cells to wrap"},
      {[&] { pad(x({0}), {{1, 1}}, kReflect, out({2})); },
       "value pad: axis 0 is empty, so only mode constant can pad it by (1, 1)"},
      {[&] { pad(x({3}), {{kMax, kMax}}, kEdge, out({1})); },
       "value pad: the widths of axis 0 are (9223372036854775807, 9223372036854775807), which is "
       "too large: the limit is 2^56"},
      {[&] { pad(x({3}), {{kMin, 0}}, kEdge, out({1})); },
       "value pad: the widths of axis 0 are (-9223372036854775808, 0), which is too large: the "
       "limit is 2^56"},
      {[&] { pad(x({3}), {{1, 1}, {1, 1}}, kEdge, out({5})); },
       "value pad: there are widths for 2 axes, but x has rank 1"},
      {[&] { pad(value({3}), {{1, 1}}, kEdge, {{1}}); },
       "value pad: constants are given, but only mode constant takes them"},
      {[&] { pad(value({3}, kFloat8E8M0Fnu), {{1, 1}}); },
       "value pad: float8_e8m0fnu has no zero, so the constant must be given"},
      {[&] { with_constant(kUInt8, 300); }, "value pad: the constant is 300, but must fit uint8"},
      {[&] { with_constant(kUInt8, -1); }, "value pad: the constant is -1, but must fit uint8"},
      {[&] { with_constant(kInt32, std::numeric_limits<double>::quiet_NaN()); },
       "value pad: the constant is nan, but must fit int32"},
      {[&] { with_constant(kInt32, Scalar::from_bytes("abc", 3)); },
       "value pad: the constant has 3 bytes, but a cell of int32 has 4"},
      {[&] { with_constant(DType::opaque(3), 1); },
       "type pad: the constant is a number, but opaque(3) takes only bytes"},
  });
}

TEST_F(Errors, OtherOperators) {
  expect({
      {[&] { neg(x({2}, kBool), out({2}, kBool)); },
       "type neg: x has dtype bool, which has no negative values"},
      {[&] { abs(x({2}, kFloat8E8M0Fnu), out({2})); },
       "type abs: x has dtype float8_e8m0fnu, which has no sign"},
      {[&] { copy(x({2}, kFloat6E2M3Fn), out({2})); },
       "type copy: there is no cast from float6_e2m3fn to float32"},
      {[&] { flip(x({2}), {0, 0}, out({2})); },
       "value flip: axes is (0, 0), but axis 0 must not be repeated"},
      {[&] { roll(x({2}), {1, 1}, {0}, out({2})); },
       "value roll: shifts is (1, 1), but must have one entry for each of the axes (0,)"},
      {[&] { tile(x({2}), {-1}, out({2})); },
       "value tile: the counts are (-1,), but none may be negative"},
      {[&] { repeat(x({2}), -1, 0, out({2})); },
       "value repeat: the count is -1, but must not be negative"},
      {[&] { transpose(x({2, 2}), {0}, out({2, 2})); },
       "value transpose: axes is (0,), but must name each of the 2 axes of x"},
      {[&] { broadcast_to(x({2}), out({2, 3})); },
       "value broadcast_to: x has shape (2,), which does not broadcast to (2, 3)"},
      {[&] { reshape(value({6}), {4, -1}); },
       "value reshape: shape is (4, -1), but must hold the 6 cells of x's shape (6,)"},
      {[&] { reshape(value({6}), {-1, -1}); },
       "value reshape: shape is (-1, -1), but only one extent may be negative, and only -1"},
  });
  EXPECT_TRUE(error_of([&] {
                tile(value({4}), {kMax});
              }).starts_with("value tile: the result is too large"));
  EXPECT_TRUE(error_of([&] {
                repeat(value({4}), std::int64_t{1} << 62, 0);
              }).starts_with("value repeat: the result is too large"));
}

TEST_F(Errors, Views) {
  expect({
      {[&] { copy(x({2}), out(Layout(kFloat32, {2}, {0}))); },
       "value copy: out is float32 (2,) with strides (0,), but its cells must not overlap each "
       "other"},
      {[&] { copy(x({2, 3}), out(Layout(kFloat32, {2, 3}, {8, 4}))); },
       "value copy: out is float32 (2, 3) with strides (8, 4), but its cells must not overlap "
       "each other"},
      {[&] { copy(x(Layout(kFloat32, {2}, {})), out({2})); },
       "value copy: an input is float32 (2,) with strides (), but needs one stride per axis"},
      {[&] { copy(x(Layout(kFloat32, {2}, {kMin})), out({2})); },
       "value copy: an input is float32 (2,) with strides (-9223372036854775808,), but may span "
       "at most 2^56 bytes"},
      {[&] { copy(x(Layout(kFloat32, {-2}, {4})), out({2})); },
       "value copy: an input has shape (-2,), but no extent may be negative"},
      {[&] { copy(View(nullptr, kFloat32, {2}), out({2})); },
       "value copy: input 0 has shape (2,), but a null pointer"},
      {[&] { value(Dims(33, 1)); }, "value Layout: the tensor has rank 33, but the limit is 32"},
      {[&] { DType::opaque(-1); }, "value opaque: bytes is -1, but must be from 0 to 2^31 - 1"},
  });
}

TEST_F(Errors, Plans) {
  const Value a = value({2});
  const Plan plan({a}, {neg(a)});
  expect({
      {[&] { Plan({neg(a)}, {a}); },
       "value plan: input 0 is the result of an operator, but must be a placeholder"},
      {[&] { Plan({a}, {value({3})}); },
       "value plan: an output reads the placeholder float32 (3,) with strides (4,), but that is "
       "not among the inputs"},
      {[&] { Plan({a}, {a}, {.output_layouts = {Layout(kInt32, {2})}}); },
       "type plan: out has dtype int32, but must have the result's dtype float32"},
      {[&] { plan.output_layout(1); },
       "value output_layout: index is 1, but the plan has 1 outputs"},
      {[&] { plan.run({}, {out({2})}); },
       "value plan: there are 0 inputs, but the plan was made for 1"},
      {[&] { plan.run({x({3})}, {out({2})}); },
       "value plan: input 0 is float32 (3,) with strides (4,), but the plan was made for float32 "
       "(2,) with strides (4,)"},
      {[&] { plan.run({x({2})}, {out({2}, kInt32)}); },
       "type plan: output 0 is int32 (2,) with strides (4,), but the plan was made for float32 "
       "(2,) with strides (4,)"},
      {[&] { plan.run({x({2})}, {MutableView(nullptr, kFloat32, {2})}); },
       "value plan: output 0 has shape (2,), but a null pointer"},
  });
}

TEST_F(Errors, Settings) {
  expect({
      {[] { set_num_threads(0); },
       "value set_num_threads: the count is 0, but must be from 1 to 1024"},
      {[] { set_num_threads(1025); },
       "value set_num_threads: the count is 1025, but must be from 1 to 1024"},
      {[] { set_cache_limit(-1); },
       "value set_cache_limit: the limit is -1, but must not be negative"},
  });
}

TEST_F(Errors, ATemporaryBeyondAllMemory) {
  const MutableView vast = out({std::int64_t{1} << 52}, kUInt8);
  expect({{[&] { flip(vast, {0}, vast); }, "memory flip: cannot allocate 4503599627370496 bytes"}});
}

}  // namespace
}  // namespace restride::test
