# shellcheck shell=bash
# The platforms that have packages, and what the package managers call each. Source it from the top of the checkout.
# shellcheck disable=SC2034 # The scripts that source this file use its variables.

targets=(aarch64-apple-darwin x86_64-apple-darwin aarch64-unknown-linux-gnu x86_64-unknown-linux-gnu)
oldest_glibc=2.28
programs=(chatloop-tools chatloop-relay chatloop-window chat-loop-local)

# Usage: manifest_value KEY   A string of Cargo.toml's [package], or nothing.
manifest_value() {
  sed -n "/^\$/q; s/^$1 = \"\(.*\)\"\$/\1/p" Cargo.toml
}

# Usage: npm_platform TARGET   Node's `process.platform` and `process.arch`, as in linux-x64.
npm_platform() {
  local os=linux cpu=x64
  [[ $1 != *-darwin ]] || os=darwin
  [[ $1 != aarch64-* ]] || cpu=arm64
  echo "$os-$cpu"
}

# Usage: tarball_stem TARGET   [package.metadata.binstall] in Cargo.toml spells the same name.
tarball_stem() {
  echo "chatloop-tools-$(manifest_value version)-$1"
}

sha256() {
  if command -v sha256sum >/dev/null; then sha256sum "$@"; else shasum -a 256 "$@"; fi
}
