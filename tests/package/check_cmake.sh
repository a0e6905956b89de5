#!/bin/bash
# usage: check_cmake.sh BUILD_DIR
# Installs the library, builds and runs programs outside the checkout against it with CMake and with
# pkg-config, and checks what the library exports.
set -euo pipefail
root=$(realpath "$(dirname "$0")/../..")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

cmake --install "$1" --prefix "$scratch/prefix" --component Unspecified
cp "$root/tests/package/CMakeLists.txt" "$root/examples/rotate_half.cpp" "$scratch"
cmake -S "$scratch" -B "$scratch/build" -G Ninja -DCMAKE_PREFIX_PATH="$scratch/prefix"
cmake --build "$scratch/build"
"$scratch/build/rotate_half" | diff - <(echo "-3 -4 1 2 -7 -8 5 6 ")

nm --dynamic --defined-only --demangle --just-symbols "$scratch"/prefix/lib*/librestride.so |
  sed -E 's/(\[abi:\w+\])?\(.*//' | LC_ALL=C sort -u | diff "$root/tests/package/exports.txt" -
echo "The CMake package works, and exports only the public API."

# The tree is moved first, so that a path fixed at install time would fail.
mv "$scratch/prefix" "$scratch/moved"
PKG_CONFIG_LIBDIR=$(dirname "$(find "$scratch/moved" -name restride.pc)")
export PKG_CONFIG_LIBDIR
read -ra flags < <(pkg-config --cflags --libs restride)
"${CXX:-g++}" "$scratch/rotate_half.cpp" "${flags[@]}" -o "$scratch/by_pkg_config"
LD_LIBRARY_PATH=$(pkg-config --variable=libdir restride) "$scratch/by_pkg_config" |
  diff - <(echo "-3 -4 1 2 -7 -8 5 6 ")
unset PKG_CONFIG_LIBDIR
echo "The pkg-config file works, also in a tree that was moved."

# A C++ project with no build type fetches the source.
cmake -S "$scratch" -B "$scratch/fetched" -G Ninja -DRESTRIDE_SOURCE="$root" \
  -DCMAKE_EXPORT_COMPILE_COMMANDS=ON
commands=$scratch/fetched/compile_commands.json
grep -q -- '-O3 .*kernels/rows.cpp' "$commands"
if grep -q -- '\.cu"\|-O3 .*rotate_half.cpp' "$commands"; then
  echo "A fetched restride compiles CUDA, or changes the flags of its user." >&2
  exit 1
fi

if command -v nvcc >/dev/null; then
  # /bin/false stands for a host compiler that nvcc rejects.
  CUDAHOSTCXX=/bin/false cmake -S "$root" -B "$scratch/no-cuda" -G Ninja -DRESTRIDE_CUDA=AUTO \
    >"$scratch/log" 2>&1
  grep -q "built without CUDA" "$scratch/log"
fi
echo "It can be fetched, and a failing nvcc leaves a CPU build."
