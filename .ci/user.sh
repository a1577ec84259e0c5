# shellcheck shell=bash
# A user who has installed the programs: a fresh HOME outside the checkout, no Rust, and a client with two servers.
# Source it from the top of the checkout. It owns the EXIT trap, and the temporary folder $work.

bin/setup jq pgrep
server_script=$PWD/tests/product/upgrade/released/0.5.0/server.sh
# Short, since a socket's path has a limit.
work=$(mktemp -d /tmp/chatloop.XXXXXX)
work=$(cd "$work" && pwd -P)
# The PATH of a client that was started from the desktop: it has no folder that a package manager installs into.
system=$work/system
mkdir "$system"
ln -s /usr/bin/* "$system"
[[ /bin -ef /usr/bin ]] || ln -sf /bin/* "$system"
rm -f "$system"/{cargo,rust,chatloop-,chat-loop-}*

# After a failure, a user's processes may be left, and the program that would stop them may be gone.
clean_up() {
  local pid
  for pid in $(jobs -p) $(pgrep -f "^$work/" || true); do
    kill "$pid" 2>/dev/null || true
  done
  wait 2>/dev/null
  rm -rf "$work"
}
trap clean_up EXIT

fail() {
  echo "${home##*/}: $*" >&2
  exit 1
}

# Usage: eventually WHAT COMMAND...
eventually() {
  local deadline=$((SECONDS + 60))
  until "${@:2}"; do
    ((SECONDS < deadline)) || fail "waited 60 s until $1. The clients' logs: $(cat "$home"/window-*/err 2>&1)"
    sleep 0.05
  done
}

# Usage: new_user NAME   Sets $home. The user's shell has $home/.local/bin on PATH.
new_user() {
  home=$work/$1
  mkdir -p "$home/.cursor" "$home/.local/bin"
  cp "$server_script" "$home"
  # The server greets with its own pid.
  jq -n --arg script "$home/server.sh" '{command: "sh", args: ["-c", "WHO=$$ exec sh \"$0\"", $script]} |
    {mcpServers: {private: ., shared: .}}' >"$home/.cursor/mcp.json"
}

# Usage: as_user [NAME=VALUE...] COMMAND...
as_user() {
  (cd "$home" && env -i HOME="$home" PATH="$home/.local/bin:$work/managers:$system" "$@" </dev/null)
}

# Usage: expect TEXT COMMAND...
expect() {
  local said
  if ! said=$(as_user "${@:2}" 2>&1) || [[ $said != *"$1"* ]]; then
    fail "\`${*:2}\` failed, or did not say $1: $said"
  fi
}

# Usage: open_window WINDOW SERVER   Starts a server as its client would, from the client's file.
open_window() {
  local window=$home/window-$1 word words=()
  while IFS= read -r word; do
    words+=("$word")
  done < <(jq -r --arg name "$2" '.mcpServers[$name] | .command, .args[]' "$home/.cursor/mcp.json")
  mkdir "$window"
  mkfifo "$window/in"
  : >"$window/out"
  (cd "$home" && exec env -i HOME="$home" PATH="$system" "${words[@]}") <"$window/in" >"$window/out" 2>"$window/err" &
  echo $! >"$window/pid"
  # Keeps the input open between messages. The braces open it at once, or the first message could be lost.
  { sleep 3600 & } 1<>"$window/in"
  echo $! >"$window/holder"
  request "$1" initialize '{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"ci","version":"1"}}'
  echo '{"jsonrpc":"2.0","method":"notifications/initialized"}' 1<>"$window/in"
  request "$1" tools/list '{}'
  [[ $reply == *'"greet"'* ]] || fail "window $1 does not list its tool: $reply"
}

# Usage: request WINDOW METHOD PARAMS   Sets $reply.
request() {
  local window=$home/window-$1
  last_id=$((${last_id:-0} + 1))
  printf '{"jsonrpc":"2.0","id":%s,"method":"%s","params":%s}\n' "$last_id" "$2" "$3" 1<>"$window/in"
  eventually "window $1 answers $2" grep -q "\"id\":${last_id}[,}]" "$window/out"
  reply=$(grep "\"id\":${last_id}[,}]" "$window/out")
}

# Usage: call WINDOW   Sets $server to the pid of the process that has answered.
call() {
  request "$1" tools/call '{"name":"greet","arguments":{}}'
  [[ $reply =~ \"hello\ ([1-9][0-9]*)\" ]] || fail "the call in window $1 failed: $reply"
  server=${BASH_REMATCH[1]}
}

close_window() {
  local window=$home/window-$1
  kill "$(<"$window/holder")"
  wait "$(<"$window/holder")" 2>/dev/null || true
  eventually "window $1 has ended" is_gone "$(<"$window/pid")"
  wait "$(<"$window/pid")" || fail "window $1 exited with $?: $(<"$window/err")"
  rm -r "$window"
}

is_gone() {
  ! kill -0 "$1" 2>/dev/null
}

# Prints the names of the processes from a window's own down to the parent of $server.
between_client_and_server() {
  local pid=$server names='' name
  while [[ $pid != "$(<"$home/window-$1/pid")" ]]; do
    pid=$(($(ps -o ppid= -p "$pid")))
    ((pid > 1)) || fail "the server does not descend from window $1"
    name=$(ps -o comm= -p "$pid")
    names="${name##*/} $names"
  done
  echo "$names"
}

# A new window's call is answered, through our window and keeper and through no other process.
expect_supervised_call() {
  local names
  open_window new private
  call new
  names=$(between_client_and_server new)
  [[ $names =~ ^(chatloop-[a-z]+\ ){2}$ ]] || fail "the processes between client and server are: ${names:-none}"
  close_window new
}

# Usage: expect_bare_call SERVER   Without the package, the client's own process is the server.
expect_bare_call() {
  open_window new "$1"
  call new
  [[ $server == "$(<"$home/window-new/pid")" ]] || fail "the launcher has not become the server $1"
  grep -q 'runs without it' "$home/window-new/err" || fail "the launcher does not say that the program is gone"
  close_window new
}

has_no_process() {
  ! pgrep -f "$home/" >/dev/null
}

# What the README shows, by the `chatloop-tools` on the user's PATH.
do_main_job() {
  expect ADDED chatloop-tools add mine -- sh "$home/server.sh"
  expect RUNNING chatloop-tools start mine
  expect '"text":"hello' chat-loop-local call mine__greet
  # A built-in entry, snapshot and profile.
  expect MCP_TOOLS_LIST chatloop-tools start claude
  expect terminal__run chatloop-tools tools terminal
  expect '' chatloop-tools mcp --profile tunnel
  expect PREFIXED chatloop-tools setup --share shared=all
  expect_supervised_call
  expect PROCESS_TREE_GONE chatloop-tools shutdown
  eventually "no process is left" has_no_process
}
