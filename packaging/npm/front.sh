#!/bin/sh
# A command of the npm package chatloop-tools. It becomes the native program of that name, which is in the package
# for this platform. A variable that is set here would reach the program if the caller had exported it, so each has
# a name that no caller uses.

chatloop_system=$(command -p uname -sm)
case $chatloop_system in
'Linux x86_64') chatloop_platforms='linux-x64' ;;
'Linux aarch64') chatloop_platforms='linux-arm64' ;;
# npm chooses by Node's architecture, which under Rosetta is not this shell's.
'Darwin arm64') chatloop_platforms='darwin-arm64 darwin-x64' ;;
'Darwin x86_64') chatloop_platforms='darwin-x64 darwin-arm64' ;;
*)
  printf 'chatloop-tools: there is no npm package for %s. Build it from source with cargo.\n' "$chatloop_system" >&2
  exit 127
  ;;
esac

chatloop_file=$0
case $chatloop_file in /*) ;; *) chatloop_file=./$chatloop_file ;; esac
while [ -L "$chatloop_file" ]; do
  chatloop_link=$(command -p readlink "$chatloop_file" 2>/dev/null || readlink "$chatloop_file") || exit 127
  case $chatloop_link in
  /*) chatloop_file=$chatloop_link ;;
  *) chatloop_file=${chatloop_file%/*}/$chatloop_link ;;
  esac
done
chatloop_folder=$(cd -P "${chatloop_file%/*}" && pwd -P) || exit 127

# As Node does, look in the node_modules of each folder above the real file.
while [ -n "$chatloop_folder" ]; do
  chatloop_folder=${chatloop_folder%/*}
  for chatloop_platform in $chatloop_platforms; do
    chatloop_program=$chatloop_folder/node_modules/chatloop-tools-$chatloop_platform/bin/@COMMAND@
    if [ -f "$chatloop_program" ]; then
      exec "$chatloop_program" "$@"
    fi
  done
done

printf 'chatloop-tools: the package chatloop-tools-%s, which has the programs, is not installed.\n' "${chatloop_platforms%% *}" >&2
echo 'Install chatloop-tools again with --include=optional. On Linux it needs glibc @GLIBC@ or later, and not musl.' >&2
exit 127
