# shellcheck shell=bash
# Installs outside tools into .outside/, at pinned versions. The `use_` functions also put them on PATH.
# Source it from the top of the checkout.

outside=$PWD/.outside

# Usage: from_conda FOLDER PACKAGE...   Adds packages of conda-forge to .outside/FOLDER.
from_conda() {
  local verb=create
  if ! command -v micromamba >/dev/null; then
    echo "${*:2} comes from conda-forge. Install micromamba, then run this again." >&2
    exit 1
  fi
  echo "Installing ${*:2} into .outside/$1/" >&2
  [[ ! -d $outside/$1/conda-meta ]] || verb=install
  micromamba "$verb" --quiet --yes --prefix "$outside/$1" --override-channels --channel conda-forge "${@:2}" >&2
}

# Usage: from_pypi FOLDER REQUIREMENTS   Makes .outside/FOLDER a virtual environment with those packages.
from_pypi() {
  local venv=$outside/$1
  ! cmp -s "$2" "$venv/pip.installed" || return 0
  bin/setup python3
  echo "Installing the PyPI packages of $2 into .outside/$1/" >&2
  python3 -m venv --clear "$venv"
  "$venv/bin/pip" install --quiet --requirement "$2"
  cp "$2" "$venv/pip.installed"
}

# maturin, uv and pipx, and on Linux zig and cargo-zigbuild.
use_python_tools() {
  from_pypi packaging packaging/requirements.txt
  PATH=$outside/packaging/bin:$PATH
}

# Usage: use_rust_for TARGET   A Rust that has the target's standard library: yours if it has, else conda-forge's.
use_rust_for() {
  local version=1.94.0
  [[ ! -d $(rustc --print target-libdir --target "$1") ]] || return 0
  if [[ ! -d $outside/cross/lib/rustlib/$1 ]]; then
    if ! command -v micromamba >/dev/null; then
      echo "Your Rust cannot build for $1. Run \`rustup target add $1\` or install micromamba, then run this again." >&2
      exit 1
    fi
    from_conda cross "rust=$version" "rust-std-$1=$version"
  fi
  PATH=$outside/cross/bin:$PATH
}

use_pnpm() {
  local version=10.34.9 prefix=$outside/pnpm
  if [[ ! -x $prefix/$version/bin/pnpm ]]; then
    echo "Installing pnpm into .outside/pnpm/" >&2
    npm install --global --prefix "$prefix/$version" --ignore-scripts --no-audit --no-fund --loglevel=error "pnpm@$version" >&2
  fi
  PATH=$prefix/$version/bin:$PATH
}
