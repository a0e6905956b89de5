// The plain copies that define the copy limit. The benchmark calls them through ctypes.

#include <omp.h>

#include <cstdint>
#include <cstring>

#ifdef __x86_64__
#include <immintrin.h>
#define VECTOR_TARGET __attribute__((target("avx2")))
#else
#define VECTOR_TARGET
#endif

namespace {

constexpr std::int64_t kLineBytes = 64;

using Vector = char __attribute__((vector_size(32), may_alias));
using Copy = void (*)(char* dst, const char* src, std::int64_t bytes);

void library_copy(char* dst, const char* src, std::int64_t bytes) { std::memcpy(dst, src, bytes); }

VECTOR_TARGET void vector_copy(char* dst, const char* src, std::int64_t bytes) {
  for (std::int64_t at = 0; at < bytes; at += kLineBytes) {
    const auto* from = reinterpret_cast<const Vector*>(src + at);
    auto* to = reinterpret_cast<Vector*>(dst + at);
    to[0] = from[0];
    to[1] = from[1];
    asm volatile("" ::: "memory");  // or the compiler turns the loop into memcpy
  }
}

#ifdef __x86_64__
VECTOR_TARGET void streaming_copy(char* dst, const char* src, std::int64_t bytes) {
  for (std::int64_t at = 0; at < bytes; at += kLineBytes) {
    const auto* from = reinterpret_cast<const __m256i*>(src + at);
    auto* to = reinterpret_cast<__m256i*>(dst + at);
    _mm256_stream_si256(to, from[0]);
    _mm256_stream_si256(to + 1, from[1]);
  }
  _mm_sfence();
}

constexpr Copy kCopies[] = {library_copy, vector_copy, streaming_copy};
#else
constexpr Copy kCopies[] = {library_copy, vector_copy};
#endif

}  // namespace

/// How many of memcpy, vector stores and streaming stores, in that order, this CPU can run.
extern "C" int copy_method_count() {
#ifdef __x86_64__
  if (!__builtin_cpu_supports("avx2")) return 1;
#endif
  return sizeof(kCopies) / sizeof(Copy);
}

/// Copies whole, aligned cache lines, `repeats` times over.
extern "C" void copy_lines(char* dst, const char* src, std::int64_t lines, int method, int threads,
                           std::int64_t repeats) {
  const Copy copy = kCopies[method];
  for (std::int64_t repeat = 0; repeat < repeats; ++repeat) {
    if (threads == 1) {
      copy(dst, src, lines * kLineBytes);
      continue;
    }
#pragma omp parallel num_threads(threads)
    {
      const std::int64_t first = lines * omp_get_thread_num() / omp_get_num_threads();
      const std::int64_t last = lines * (omp_get_thread_num() + 1) / omp_get_num_threads();
      copy(dst + first * kLineBytes, src + first * kLineBytes, (last - first) * kLineBytes);
    }
  }
}
