#!/bin/bash
# usage: check_pip.sh PYTHON [REQUIREMENT...]
# Installs the last commit with pip in clean environments outside the checkout: from its git URL,
# from its sdist and from a wheel. Each must then work with nothing but NumPy. Given
# requirements, such as numpy==2.0.0, the wheel must also pass the Python tests beside those.
set -euo pipefail
root=$(realpath "$(dirname "$0")/../..")
python=$(realpath "$(command -v "$1")")
shift
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

# The project's own environment would lend its cmake and ninja to the builds.
clean_path=${PATH//"$root/.venv/bin:"/}

# usage: fresh_pip NAME ARGUMENTS...
fresh_pip() {
  uv venv --quiet --seed --python "$python" "$1"
  PATH=$clean_path "$1/bin/pip" --quiet --disable-pip-version-check "${@:2}"
}

try_package() {
  "$1/bin/python" -I - <<'PYTHON'
from importlib.resources import files

import numpy as np
import restride as rs

x = np.arange(1 << 20, dtype=np.float32).reshape(1024, -1)
assert np.array_equal(rs.pad(x, 2, "wrap"), np.pad(x, 2, "wrap"))
assert np.array_equal(rs.fuse(lambda x: -x[::-1].T)(x), -x[::-1].T)
assert (files("restride") / "py.typed").is_file()
PYTHON
  echo "The $1 install works."
}

fresh_pip git install "git+file://$root@$(git -C "$root" rev-parse HEAD)"
try_package git

# pip installs an sdist by building a wheel from it, so one build tries both.
git clone --quiet "$root" source
uv build --quiet --sdist --python "$python" --out-dir dist source
rm -rf source
fresh_pip builder wheel --no-deps --wheel-dir dist dist/*.tar.gz
fresh_pip wheel install dist/*.whl
try_package wheel

if (($# > 0)); then
  uv pip install --quiet --python wheel --group "$root/pyproject.toml:test" pillow "$@"
  uv pip list --quiet --python wheel | grep -E '^(numpy|torch) '
  wheel/bin/pytest -p no:cacheprovider "$root/tests/python"
fi
