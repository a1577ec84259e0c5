//! What is known of environment variables by their names.

/// The variables that every server inherits: who and where the user is, and how the machine reaches the network.
const BASE: &str = "HOME PATH USER LOGNAME SHELL TERM TMPDIR TZ LANG LANGUAGE LC_* XDG_* \
    DISPLAY WAYLAND_DISPLAY XAUTHORITY \
    HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY http_proxy https_proxy all_proxy no_proxy \
    SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS REQUESTS_CA_BUNDLE CURL_CA_BUNDLE";

/// The variables by which clients, shells, terminals and logins tell one window from the next. None of them gives
/// access to an account.
const PER_WINDOW: &str = "CLAUDE_CODE_SESSION_ID CLAUDE_CODE_MESSAGING_* CLAUDE_CODE_LAUNCHED_BY_SESSION_IDS \
    CLAUDE_CODE_CHILD_NOTES_DIR CLAUDE_CODE_SSE_PORT CLAUDE_PID OPENCODE_PID npm_config_user_agent \
    VSCODE_PID VSCODE_IPC_HOOK* VSCODE_GIT_IPC_HANDLE VSCODE_NONCE CURSOR_TRACE_ID \
    _ SHLVL OLDPWD COLUMNS LINES GPG_TTY FNM_MULTISHELL_PATH STARSHIP_SESSION_KEY ATUIN_SESSION ATUIN_HISTORY_ID \
    TMUX TMUX_PANE STY WINDOW ZELLIJ_PANE_ID ZELLIJ_SESSION_NAME \
    TERM_SESSION_ID ITERM_SESSION_ID WINDOWID WT_SESSION KITTY_WINDOW_ID KITTY_PID KITTY_PUBLIC_KEY WEZTERM_PANE \
    ALACRITTY_WINDOW_ID ALACRITTY_SOCKET ALACRITTY_LOG GNOME_TERMINAL_* KONSOLE_DBUS_* \
    SSH_TTY SSH_CLIENT SSH_CONNECTION XDG_SESSION_ID SECURITYSESSIONID \
    INVOCATION_ID JOURNAL_STREAM SYSTEMD_EXEC_PID DESKTOP_STARTUP_ID XDG_ACTIVATION_TOKEN";

/// The variables that tell npm and uv where packages come from, and which to take.
const PACKAGE_SOURCES: &str = "npm_config_registry NPM_CONFIG_REGISTRY npm_config_ignore_scripts \
    UV_INDEX* UV_DEFAULT_INDEX UV_EXTRA_INDEX_URL UV_FIND_LINKS UV_EXCLUDE_NEWER UV_PYTHON UV_NATIVE_TLS UV_SYSTEM_CERTS";

/// The variables that steer the package runners, the dynamic loader and this program.
const STEERING: &str = "npm_config_* NPM_CONFIG_* UV_* PIP_* LD_* DYLD_* CHAT_LOOP_*";

pub const SESSION_BUS: &str = "DBUS_SESSION_BUS_ADDRESS";

/// The names of the variables that every server inherits. Some are globs.
pub fn base() -> impl Iterator<Item = &'static str> {
    BASE.split(' ')
}

/// How the name of a folder starts that a client makes for each window, and puts in PATH.
const PER_WINDOW_FOLDERS: [&str; 1] = ["codex-arg0"];

pub fn is_base(name: &str) -> bool {
    is_in(BASE, name)
}

pub fn is_package_source(name: &str) -> bool {
    is_in(PACKAGE_SOURCES, name)
}

/// Whether only the user may set it, and no publisher.
pub fn is_reserved(name: &str) -> bool {
    is_base(name) || is_in(STEERING, name)
}

pub fn is_per_window(name: &str) -> bool {
    is_in(PER_WINDOW, name)
}

pub fn is_per_window_folder(name: &str) -> bool {
    PER_WINDOW_FOLDERS.iter().any(|start| name.starts_with(start))
}

fn is_in(list: &str, name: &str) -> bool {
    list.split(' ')
        .any(|known| known.strip_suffix('*').map_or(known == name, |start| name.starts_with(start)))
}
