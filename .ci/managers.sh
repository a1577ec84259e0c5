# shellcheck shell=bash
# What a user types to install, upgrade and remove the package, for each package manager.
# Source it after registry.sh. Each function takes the step, which is install, upgrade or remove. It finds the packages
# in the folder $dist, whose version is $version, and in the npm registry at $registry.
# shellcheck disable=SC2154 # The script that sources this file sets them.

by_uv() {
  case $1 in
    install) as_user uv tool install --quiet --no-index --find-links "$home/wheels" chatloop-tools ;;
    upgrade) as_user uv tool upgrade --quiet chatloop-tools ;;
    remove) as_user uv tool uninstall --quiet chatloop-tools ;;
  esac
}

by_pipx() {
  local pipx=(PIP_NO_INDEX=1 "PIP_FIND_LINKS=$home/wheels" PIPX_DEFAULT_BACKEND=pip pipx)
  case $1 in
    install) as_user "${pipx[@]}" install --quiet chatloop-tools ;;
    upgrade) as_user "${pipx[@]}" upgrade --quiet chatloop-tools ;;
    remove) as_user "${pipx[@]}" uninstall --quiet chatloop-tools ;;
  esac
}

# The platform's package is nested in the front package.
by_npm() {
  case $1 in
    install | upgrade) npm_as_user install --global chatloop-tools@latest ;;
    remove) npm_as_user uninstall --global chatloop-tools ;;
  esac
}

# The two packages lie side by side.
by_npm_files() {
  case $1 in
    install | upgrade) npm_as_user install --global --offline "$dist"/*.tgz ;;
    remove) npm_as_user uninstall --global chatloop-tools "chatloop-tools-$(npm_platform "$host")" ;;
  esac
}

# Each version has a folder of its own, which pnpm keeps after an upgrade and after a removal. The launcher goes on
# starting that folder's program, until `setup` runs again or the folder is deleted.
by_pnpm() {
  local pnpm=(PNPM_HOME="$home/.local/bin" npm_config_registry="$registry" npm_config_update_notifier=false pnpm)
  case $1 in
    install) as_user "${pnpm[@]}" add --global --silent "chatloop-tools@$version" ;;
    upgrade)
      by_pnpm install
      expect_supervised_call
      expect UNCHANGED chatloop-tools setup
      ;;
    remove)
      as_user "${pnpm[@]}" remove --global --silent chatloop-tools
      expect_supervised_call
      rm -r "$home/.local/bin/global"
      ;;
  esac
}

by_tarball() {
  case $1 in
    install | upgrade) as_user tar -xzf "$dist"/*.tar.gz -C .local --strip-components 1 ;;
    remove) tar -tzf "$dist"/*.tar.gz | cut -d / -f 2- | (cd "$home/.local" && xargs rm) ;;
  esac
}

# Homebrew's layout, without Homebrew: an upgrade moves the links to a new folder, and deletes the old folder.
by_cellar() {
  local cellar=$home/.local/Cellar/chatloop-tools program folder
  if [[ $1 == remove ]]; then
    rm -r "$cellar" "$home"/.local/bin/chat*
    return
  fi
  mkdir -p "$cellar/$version"
  tar -xzf "$dist"/*.tar.gz -C "$cellar/$version" --strip-components 1
  for program in "${programs[@]}"; do
    ln -sf "../Cellar/chatloop-tools/$version/bin/$program" "$home/.local/bin"
  done
  for folder in "$cellar"/*; do
    [[ $folder == */"$version" ]] || rm -r "$folder"
  done
}
