#!/bin/bash
# usage: check_kernel.sh NVCC ARCHITECTURE
# Checks what the compiler makes of the kernel, which needs no GPU.
set -euo pipefail
root=$(realpath "$(dirname "$0")/../..")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
ptx=$scratch/kernel.ptx

# usage: expect WHAT COUNT TEST LIMIT
expect() {
  echo "$1: $2"
  test "$2" "$3" "$4" || { echo "That should be $3 $4." && exit 1; }
}

count() { grep --count --extended-regexp "$@" || true; }

"$1" -std=c++20 -O3 --expt-relaxed-constexpr -I"$root/src" -I"$root/include" -arch="$2" -ptx \
  "$root/src/cuda/launch.cu" -o "$ptx"
kernels=$(count '\.entry' "$ptx")
expect "kernels" "$kernels" -ge 1

# A lane has four vectors in flight. The accesses that name a space are not those of the cells.
vector='\.(v2\.[ub]64|v4\.[ub]32)\b'
expect "128-bit loads" "$(count "\bld$vector" "$ptx")" -ge $((4 * kernels))
expect "128-bit stores" "$(count "\bst$vector" "$ptx")" -ge $((4 * kernels))
expect "integer divisions, anywhere" "$(count '\b(div|rem)\.[su](16|32|64)\b' "$ptx")" -eq 0

# The kernels differ only in the size of their parameter, so one stands for all.
entry=$(grep --max-count=1 --only-matching --perl-regexp '\.entry \K\w+' "$ptx")
"$(dirname "$(realpath "$1")")/ptxas" --verbose --gpu-name="$2" --entry="$entry" "$ptx" \
  --output-file="$scratch/kernel.cubin" 2>"$scratch/report"
grep Used "$scratch/report"
expect "functions" "$(count 'spill stores' "$scratch/report")" -ge 1
expect "functions that spill" "$(count '[1-9][0-9]* bytes spill' "$scratch/report")" -eq 0
