// Prints the arguments of some aligned copies, for check_kernels.py to run the machine code on. A
// line has a name, the kernel's abilities, the size of its parameter, the number of blocks and the
// arguments in hexadecimal, separated by colons.

#include <cstdio>
#include <functional>
#include <vector>

#include "api/plan_state.h"
#include "cuda/backend.h"
#include "cuda/kernels.h"
#include "restride/restride.h"

namespace restride::test {
namespace {

using enum DType::Kind;
using Values = std::vector<Value>;

void print(const char* name, const std::vector<Layout>& layouts,
           const std::function<Value(const Values&)>& chain) {
  const Values inputs(layouts.begin(), layouts.end());
  const Plan plan(inputs, {chain(inputs)});
  const auto launch = [&](const cuda::Launch& request) {
    std::printf("%s:%d:%zu:%u:", name, cuda::kKernels[request.kernel].abilities,
                cuda::kParameterBytes[request.parameter], request.blocks);
    const auto* bytes = reinterpret_cast<const unsigned char*>(request.arguments);
    for (std::size_t i = 0; i < request.bytes; ++i) std::printf("%02x", bytes[i]);
    std::printf("\n");
    return nullptr;
  };
  const std::uintptr_t aligned = std::uintptr_t{1} << 40;
  const plan::Pointers everywhere(&aligned, 0);
  cuda::prepare(name, detail::PlanState::of(plan).program, {0, launch})
      ->run({everywhere, everywhere});
}

void print_concat(const char* name, const std::vector<Layout>& layouts, int axis) {
  print(name, layouts, [&](const Values& xs) { return concat(xs, axis); });
}

void print_all() {
  print_concat("concat of rows", {{kFloat32, {12544, 128}}, {kFloat32, {12544, 32}}}, 1);
  print_concat("concat of planes", {2, {kFloat32, {2, 64, 256, 256}}}, 1);
  print_concat("KV append", {{kFloat16, {8, 4095, 128}}, {kFloat16, {8, 1, 128}}}, 1);
  print_concat("concat of 7 vectors", {7, {kFloat32, {100000}}}, 0);
  print_concat("concat of 27 columns", {27, {kFloat32, {2048, 16}}}, 1);
  print_concat("concat of 2048 vectors", {2048, {kFloat32, {1024}}}, 0);
  print("slice", {{kFloat32, {2048, 2304}}},
        [](const Values& x) { return slice(x[0], {{768, 1536}}, {1}); });
  print("neg", {{kFloat32, {4096, 4096}}}, [](const Values& x) { return neg(x[0]); });
  print("rotate_half", {{kBFloat16, {65536, 128}}}, [](const Values& x) {
    const Values halves = split(x[0], 2, 1);
    return concat({neg(halves[1]), halves[0]}, 1);
  });
}

}  // namespace
}  // namespace restride::test

int main() try { restride::test::print_all(); } catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
