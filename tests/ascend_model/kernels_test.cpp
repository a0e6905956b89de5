// Correct kernels, written and driven as is usual on Ascend, must compile and get no finding. This
// file is built once for each chip.

#include <gtest/gtest.h>

#include <numeric>

#include "ascend_model/rig.h"
#include "ascendc/host_api/tiling/template_argument.h"
#include "kernel_operator.h"
#include "kernel_operator_list_tensor_intf.h"
#include "kernel_tiling/kernel_tiling.h"
#include "op_kernel/math_util.h"
#include "op_kernel/platform_util.h"

using namespace AscendC;

// Names that kernels declare for themselves beside that directive.
constexpr int32_t BUFFER_NUM = 2;
constexpr int64_t BLOCK_SIZE = Ops::Base::GetUbBlockSize();
constexpr int64_t UB_SIZE = 4 * Ops::Base::GetVRegSize();

struct CopyParams {
  int64_t rows;
  int64_t columns;
  int64_t border;
};

template <typename A, typename B>
__aicore__ inline A AlignUp(A a, B b) {
  return Ops::Base::CeilAlign<A>(a, b);
}

template <typename T>
__aicore__ inline T negate(T value) {
  return T(0) - value;
}

ASCENDC_TPL_ARGS_DECL(Neg, ASCENDC_TPL_UINT_DECL(mode, 1, ASCENDC_TPL_UI_LIST, 0, 1));
ASCENDC_TPL_SEL(ASCENDC_TPL_ARGS_SEL(ASCENDC_TPL_UINT_SEL(mode, ASCENDC_TPL_UI_LIST, 0, 1)));

namespace {

/// Double buffered, with a ragged tail, and with no barriers between vector calls.
template <typename T>
class KernelNeg {
 public:
  __aicore__ inline void Init(GM_ADDR x, GM_ADDR y, int64_t total) {
    ASSERT(GetBlockNum() != 0 && "there are no blocks");
    const int64_t share = Ops::Base::CeilDiv(total, GetBlockNum());
    length_ = max(min(share, total - share * GetBlockIdx()), 0);
    x_.SetGlobalBuffer((__gm__ T*)x + share * GetBlockIdx(), length_);
    y_.SetGlobalBuffer((__gm__ T*)y + share * GetBlockIdx(), length_);
    pipe_.InitBuffer(in_, BUFFER_NUM, kTile * sizeof(T));
    pipe_.InitBuffer(out_, BUFFER_NUM, kTile * sizeof(T));
    pipe_.InitBuffer(wide_, kTile * sizeof(float));
  }

  __aicore__ inline void Process() {
    for (int64_t done = 0; done < length_; done += kTile) {
      const int64_t count = min(kTile, length_ - done);
      const DataCopyExtParams params{1, static_cast<uint32_t>(count * sizeof(T)), 0, 0, 0};
      LocalTensor<T> x = in_.template AllocTensor<T>();
      DataCopyPad(x, x_[done], params, DataCopyPadExtParams<T>{false, 0, 0, 0});
      in_.template EnQue<T>(x);
      x = in_.template DeQue<T>();
      LocalTensor<T> y = out_.template AllocTensor<T>();
      Compute(y, x, AlignUp(count, BLOCK_SIZE / sizeof(T)));
      in_.FreeTensor(x);
      out_.EnQue(y);
      y = out_.template DeQue<T>();
      DataCopyPad(y_[done], y, params);
      out_.FreeTensor(y);
    }
  }

 private:
  static constexpr int64_t kTile = UB_SIZE / 8;

  __aicore__ inline void Compute(const LocalTensor<T>& y, const LocalTensor<T>& x, int32_t count) {
    if constexpr (IsSameType<T, bfloat16_t>::value) {
      const LocalTensor<float> wide = wide_.Get<float>();
      Cast(wide, x, RoundMode::CAST_NONE, count);
      Muls(wide, wide, -1.0F, count);
      Cast(y, wide, RoundMode::CAST_RINT, count);
    } else if constexpr (IsSameType<T, int8_t>::value) {
      const LocalTensor<half> wide = wide_.Get<half>(kTile);
      Cast(wide, x, RoundMode::CAST_NONE, count);
      Muls(wide, wide, half(-1), count);
      Cast(y, wide, RoundMode::CAST_NONE, count);
    } else {
      Muls(y, x, negate(T(1)), count);
    }
  }

  TPipe pipe_;
  TQue<QuePosition::VECIN, BUFFER_NUM> in_;
  TQue<QuePosition::VECOUT, 1> out_;
  TBuf<QuePosition::VECCALC> wide_;
  GlobalTensor<T> x_, y_;
  int64_t length_ = 0;
};

template <typename T, uint32_t kMode>
__global__ __aicore__ void neg(GM_ADDR x, GM_ADDR y, GM_ADDR workspace, GM_ADDR tiling) {
  REGISTER_TILING_DEFAULT(CopyParams);
  GET_TILING_DATA(shape, tiling);
  SetSysWorkspace(workspace);
  KernelNeg<T> op;
  op.Init(x, y, shape.rows * shape.columns);
  op.Process();
}

/// Joins a list of matrices on their last axis, through a queue that skips the vector unit.
__global__ __aicore__ void concat(GM_ADDR inputs, GM_ADDR y, GM_ADDR tiling) {
  REGISTER_NONE_TILING;
  KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_AIV_ONLY);
  if (!TILING_KEY_IS(10000000002)) return;
  GET_TILING_DATA_WITH_STRUCT(CopyParams, shape, tiling)
  TPipe pipe;
  TQueBind<TPosition::VECIN, TPosition::VECOUT, 1> queue;
  pipe.InitBuffer(queue, BUFFER_NUM, UB_SIZE);
  GlobalTensor<int16_t> out;
  out.SetGlobalBuffer((__gm__ int16_t*)y);
  ListTensorDesc list;
  list = ListTensorDesc(reinterpret_cast<__gm__ void*>(inputs));
  uint64_t extents[2];
  TensorDesc<int16_t> desc;
  desc.SetShapeAddr(extents);
  for (uint32_t i = 0, column = 0; i < list.GetSize(); ++i, column += desc.GetShape(1)) {
    list.GetDesc(desc, i);
    if (i % GetBlockNum() != GetBlockIdx()) continue;
    DataCopyExtParams params;
    params.blockCount = shape.rows;
    params.blockLen = desc.GetShape(1) * sizeof(int16_t);
    LocalTensor<int16_t> tile = queue.AllocTensor<int16_t>();
    DataCopyPad(tile, desc.GetDataObj(), params, {false, 0, 0, 0});
    queue.EnQue(tile);
    tile = queue.DeQue<int16_t>();
    params.dstStride = shape.columns * sizeof(int16_t) - params.blockLen;
    DataCopyPad(out[column], tile, params);
    queue.FreeTensor(tile);
  }
}

/// Pads a matrix with -1, in one buffer that is ordered by hand.
__global__ __aicore__ void pad(GM_ADDR x, GM_ADDR y, GM_ADDR tiling) {
  GET_TILING_DATA_WITH_STRUCT(CopyParams, shape, tiling);
  TPipe pipe;
  TBuf<> buffer;
  pipe.InitBuffer(buffer, UB_SIZE);
  const LocalTensor<half> row = buffer.Get<half>();
  GlobalTensor<half> in, out;
  in.SetGlobalBuffer((__gm__ half*)x);
  out.SetGlobalBuffer((__gm__ half*)y);
  const int64_t width = shape.columns + 2 * shape.border;
  const auto border = static_cast<uint8_t>(shape.border);
  using restride::test::set_and_wait;
  for (int64_t i = GetBlockIdx(); i < shape.rows + 2 * border; i += GetBlockNum()) {
    if (i < border || i >= border + shape.rows) {
      Duplicate<half>(row, -1, width);
      set_and_wait<HardEvent::V_MTE3>();
    } else if ASCEND_IS_AIV {
      DataCopyPad(row, in[(i - border) * shape.columns],
                  {1, static_cast<uint32_t>(2 * shape.columns), 0, 0, 0},
                  {true, border, border, -1});
      set_and_wait<HardEvent::MTE2_MTE3>();
    }
    DataCopyPad(out[i * width], row, {1, static_cast<uint16_t>(2 * width), 0, 0});
    set_and_wait<HardEvent::MTE3_MTE2>();
    set_and_wait<HardEvent::MTE3_V>();
  }
}

}  // namespace

namespace restride::test {
namespace {

#if __NPU_ARCH__ == 3510
#define CHIP_TEST(name) TEST(ModelKernelsOn950, name)
constexpr int kCores = 64;
static_assert(__CCE_AICORE__ == 310);
#else
#define CHIP_TEST(name) TEST(ModelKernelsOnA2, name)
constexpr int kCores = 48;
static_assert(__CCE_AICORE__ == 220);
#endif

DeviceArray<CopyParams> tiling_of(CopyParams params) { return DeviceArray(std::vector{params}); }

template <class T>
void check_neg(int64_t size, int blocks) {
  std::vector<T> cells(size), expected(size);
  for (int64_t i = 0; i < size; ++i) {
    cells[i] = static_cast<T>(i % 201 - 100);
    expected[i] = static_cast<T>(100 - i % 201);
  }
  const DeviceArray<T> x(cells), y(size);
  SetKernelMode(KernelMode::AIV_MODE);
  ICPU_RUN_KF(::neg<T, 0>, blocks, x.address(), y.address(), nullptr,
              tiling_of({1, size, 0}).address());
  EXPECT_TRUE(y.cells() == expected);
  EXPECT_EQ(ascend_model::last_counts().stored_bytes, size * sizeof(T));
}

CHIP_TEST(Neg) {
  check_neg<float>(2003, 3);
  check_neg<half>(2003, 3);
  check_neg<bfloat16_t>(2003, 3);
  check_neg<int8_t>(2003, 3);
  check_neg<int32_t>(kCores + 5, kCores);
}

CHIP_TEST(ConcatOfATensorList) {
  const DeviceArray<int16_t> a({1, 2}), b({3, 4, 5, 6}), c({7, 8, 9, 10, 11, 12}), y(12);
  const auto word = [](const auto& array) { return reinterpret_cast<uint64_t>(array.address()); };
  const DeviceArray<uint64_t> list(
      {80, 2, 2, 1, 2 + (1UL << 32), 2, 2, 2 + (2UL << 32), 2, 3, word(a), word(b), word(c)});
  const auto tiling = tiling_of({2, 6, 0});
  const auto run = [&] { ICPU_RUN_KF(::concat, 2, list.address(), y.address(), tiling.address()); };
  ICPU_SET_TILING_KEY(2);
  run();
  EXPECT_EQ(y.cells(), std::vector<int16_t>(12));
  ICPU_SET_TILING_KEY(10000000002);
  run();
  EXPECT_EQ(y.cells(), (std::vector<int16_t>{1, 3, 4, 7, 8, 9, 2, 5, 6, 10, 11, 12}));
}

CHIP_TEST(ListOfPointersAlone) {
  const DeviceArray<uint64_t> list({24, 2UL << 32, 0xffffffff, 4096, 8192});
  const auto kernel = [](GM_ADDR words) {
    const ListTensorDesc desc(words, 40, 2);
    EXPECT_EQ(desc.GetSize(), 2);
    EXPECT_EQ(reinterpret_cast<uint64_t>(desc.GetDataPtr<fp4x2_e2m1_t>(1)), 8192);
  };
  ICPU_RUN_KF(kernel, 1, list.address());
}

CHIP_TEST(Pad) {
  const DeviceArray<half> x({1, 2, 3, 4}), y(16);
  void (*kernel)(GM_ADDR, GM_ADDR, GM_ADDR) = ::pad;
  ICPU_RUN_KF(kernel, 2, x.address(), y.address(), tiling_of({2, 2, 1}).address());
  const std::vector<half> cells = y.cells();
  EXPECT_EQ(std::vector<float>(cells.begin(), cells.end()),
            (std::vector<float>{-1, -1, -1, -1, -1, 1, 2, -1, -1, 3, 4, -1, -1, -1, -1, -1}));
}

CHIP_TEST(OnlyThe950RereadsABurst) {
  const DeviceArray<int32_t> x({5, 6});
  const auto kernel = [&] {
    const TPipe pipe;
    const auto tile = scratch<int32_t>(16);
    DataCopyExtParams params(2, 8, 0, 0, 0);
    params.srcStride -= 8;
    DataCopyPad(tile, x.tensor(), params, {});
    EXPECT_EQ(tile.GetValue(9), 6);
  };
#if __NPU_ARCH__ == 3510
  ICPU_RUN_KF(kernel, 1);
#else
  EXPECT_THROW(ICPU_RUN_KF(kernel, 1), std::runtime_error);
#endif
}

}  // namespace
}  // namespace restride::test
