# shellcheck shell=bash
# Gives the user the package managers, and offers them our packages: on loopback for npm, and in ~/wheels for Python.
# Source it after user.sh.
# shellcheck disable=SC2034,SC2154 # It shares its variables with the script that sources it.

source packaging/tools.sh
bin/setup npm openssl
use_python_tools
use_pnpm
# pipx begins by installing a pip of its own.
pip_version=26.3.1
pip_wheel=$outside/packaging/pip-$pip_version-py3-none-any.whl
[[ -f $pip_wheel ]] || pip download --quiet --no-deps --dest "${pip_wheel%/*}" "pip==$pip_version"
mkdir "$work/managers" "$work/registry"
for program in uv uvx pipx python3 node npm npx pnpm; do
  ln -s "$(command -v "$program")" "$work/managers"
done

# An npm registry is a JSON document for each package, which any web server can serve.
python3 -u -m http.server --bind 127.0.0.1 --directory "$work/registry" 0 >"$work/registry.log" 2>&1 &
home=$work
eventually "the registry listens" grep -qs ' port [0-9]' "$work/registry.log"
registry=http://127.0.0.1:$(sed -n 's/.* port \([0-9]*\) .*/\1/p' "$work/registry.log")

# Usage: offer FOLDER   Makes the packages of a folder the latest, and sets $dist and $version.
offer() {
  local file manifest
  dist=$1
  mkdir -p "$home/wheels"
  ln -sf "$dist"/*.whl "$pip_wheel" "$home/wheels"
  for file in "$dist"/*.tgz; do
    manifest=$(tar -xzOf "$file" package/package.json)
    version=$(jq -r .version <<<"$manifest")
    ln -sf "$file" "$work/registry"
    jq --arg url "$registry/${file##*/}" --arg sum "$(openssl dgst -sha512 -binary "$file" | openssl base64 -A)" \
      '{name, "dist-tags": {latest: .version}, versions: {(.version): (.dist = {tarball: $url, integrity: "sha512-\($sum)"})}}' \
      <<<"$manifest" >"$work/registry/$(jq -r .name <<<"$manifest")"
  done
}

npm_as_user() {
  as_user npm_config_prefix="$home/.local" npm_config_registry="$registry" npm_config_update_notifier=false \
    npm --ignore-scripts --no-audit --no-fund --prefer-online --loglevel error "$@"
}
