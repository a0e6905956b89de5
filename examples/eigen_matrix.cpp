// Joins, flips and casts Eigen's matrices where they lie, in either storage order.
#include <restride/restride.h>

#include <Eigen/Core>
#include <cstdio>

namespace rs = restride;

// Eigen's 16-bit float is a class, so restride must be told its dtype.
template <>
inline constexpr rs::DType rs::kDTypeOf<Eigen::half> = rs::DType::kFloat16;

/// For a matrix, or a block or a map of one. Eigen counts strides in elements, as rs::view does.
template <class Matrix>
auto view_of(Matrix& matrix) {
  return rs::view(matrix.data(), {matrix.rows(), matrix.cols()},
                  {matrix.rowStride(), matrix.colStride()});
}

int main() try {
  const Eigen::MatrixXd a = Eigen::MatrixXd::Random(5, 7);
  const Eigen::MatrixXd b = Eigen::MatrixXd::Random(9, 9);
  const auto corner = b.block(2, 1, 5, 3);

  // Two column-major inputs of doubles go side by side into a row-major matrix of floats.
  Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor> joined(5, 10);
  rs::concat({view_of(a), view_of(corner)}, 1, view_of(joined));

  Eigen::Matrix<Eigen::half, Eigen::Dynamic, Eigen::Dynamic> upside_down(5, 10);
  rs::flip(view_of(joined), 0, view_of(upside_down));

  Eigen::MatrixXf expected(5, 10);
  expected << a.cast<float>(), corner.cast<float>();
  if (joined != expected || upside_down != expected.colwise().reverse().cast<Eigen::half>()) {
    std::puts("The results differ from Eigen's.");
    return 1;
  }
  std::puts("The results are the same as Eigen's.");
} catch (const std::exception& error) {
  std::puts(error.what());
  return 1;
}
