//! Builds the lines that make a shell run a command and mark where its output begins and ends.
//!
//! A command is typed as printable ASCII in lines that no terminal truncates, so a line editor finds nothing
//! to act on. A line editor takes microseconds for each character, so all that the commands share is in `setup.sh`.

use std::fmt::Write;

/// How much of an encoded command goes on one line. macOS and busybox accept lines of 1024 bytes.
const MAX_PIECE: usize = 800;
/// Ctrl-E and Ctrl-U, which erase a partly typed line.
pub const WIPE: &str = "\x05\x15";
/// Follows `WIPE`. The space keeps the line out of the history, and `:` absorbs the keys if the terminal did not.
const LEAD: &str = " :;";
/// Text that occurs in every line of the setup script, and so identifies its echo.
pub const SIGNATURE: &str = "__cl_";
/// What stands in for an editor prints this before the name of the file. No character in it means anything to a shell.
pub const EDITOR_NOTICE: &str = "No editor is set, so nothing was edited in";
/// Set in every shell of a session, so that our own commands can tell it from a person's terminal.
pub const SHELL_VARIABLE: &str = "CHAT_LOOP_TERMINAL";
/// A remote bash abandons its command if a program ends while the window has this many rows. See `stop.rs`.
pub const STOP_ROWS: u16 = 2;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Dialect {
    Bash,
    #[default]
    Other,
}

/// Which shell the setup script is typed into.
#[derive(Clone, Copy, PartialEq)]
pub enum Setup {
    /// A new shell that is the host's own child.
    Child,
    /// A new shell behind another program, such as ssh or sudo.
    Remote,
    /// A shell that was set up before, and must confirm that it still reads commands.
    SameShell,
}

/// What tells one typed command, or setup script, from all others of a session.
#[derive(Clone, Copy, Default)]
pub struct Address {
    pub number: u64,
    /// How many shells are around the one that is meant.
    pub depth: usize,
}

impl Address {
    /// The end of the names that only the shell at this depth knows.
    fn suffix(self) -> String {
        if self.depth == 0 { String::new() } else { self.depth.to_string() }
    }
}

#[derive(Default)]
pub struct Command {
    pub text: String,
    /// The directory for this command only.
    pub cwd: Option<String>,
    pub suspends_job_control: bool,
}

/// A framed command: the lines to type first, and the lines to type when the shell asks for them.
pub struct Framed {
    pub first: String,
    pub rest: String,
}

pub fn setup_script(token: &str, address: Address, setup: Setup) -> String {
    let script = include_str!("setup.sh").replace("TOKEN", token).replace("DEPTH", &address.suffix());
    let mut lines: Vec<_> =
        script.lines().filter(|line| !line.is_empty() && !line.starts_with('#')).map(String::from).collect();
    // These settings are not applied again later, so that a command may change them.
    if setup != Setup::SameShell {
        lines.push(format!(
            "__cl_l='echo {EDITOR_NOTICE}'; export PAGER=cat GIT_PAGER=cat MANPAGER=cat SYSTEMD_PAGER=cat GH_PAGER=cat \
             {SHELL_VARIABLE}=1 AWS_PAGER= EDITOR=\"$__cl_l\" VISUAL=\"$__cl_l\" GIT_EDITOR=\"$__cl_l\"; \
             trap '{{ __cl_m X \"$?;${{__cl_h:-${{PWD-}}}}\"; }} 2>/dev/null' EXIT"
        ));
    }
    // In POSIX mode, this trap would end each `wait` early.
    if setup == Setup::Remote {
        lines.push(format!(
            "case $__cl_d:${{SHELLOPTS-}} in *:posix*) ;; bash:*) shopt -s checkwinsize; \
             trap '{{ case ${{LINES-}} in {STOP_ROWS}) __cl_i;; esac; }} 2>/dev/null' CHLD;; esac"
        ));
    }
    lines.push(format!("__cl_n={}; __cl_e H \"$__cl_d\"", address.number));
    format!("{WIPE}{LEAD}{}\n", lines.join("\n "))
}

/// `needs_wipe` is whether anything else may have been typed at the prompt.
pub fn command(command: &Command, address: Address, dialect: Dialect, needs_wipe: bool) -> Framed {
    let suffix = address.suffix();
    let mut first = if needs_wipe { format!("{WIPE}{LEAD}") } else { " ".into() };
    for piece in pieces(&command.cwd.as_deref().map(encode).unwrap_or_default()) {
        first.extend(["__cl_g", &suffix, " '", piece, "' _\n "]);
    }
    let mut text = encode(&command.text);
    let mut rest = String::new();
    // The flags come last, and are never empty: dash puts the last argument in `$_`, which `set -a` exports.
    let mut flags = String::from(if command.suspends_job_control { "m" } else { "_" });
    if text.len() > MAX_PIECE {
        // Each line is a comment, so that it does nothing if it reaches the shell's prompt.
        rest.extend(pieces(&text).chain([""]).flat_map(|piece| ["#", piece, "\n"]));
        text.clear();
        flags.push('l');
    }
    let begin = format!("__cl_b{suffix} {} '{text}' {flags}", address.number);
    first += &match dialect {
        Dialect::Bash => format!("{begin};\\eval \"$__cl_r{suffix}\"\n"),
        // `&&:` passes a status on without triggering an ERR trap. bash has none between commands.
        Dialect::Other => format!("{begin}&&:;\\eval \"$__cl_r{suffix}\";__cl_e&&:\n"),
    };
    Framed { first, rest }
}

fn pieces(encoded: &str) -> impl Iterator<Item = &str> {
    encoded.as_bytes().chunks(MAX_PIECE).map(|piece| str::from_utf8(piece).expect("it is ASCII"))
}

/// Encodes a command as an argument for `printf %b`, to be put in single quotes.
fn encode(command: &str) -> String {
    let mut encoded = String::with_capacity(command.len());
    for byte in command.bytes() {
        match byte {
            b' '..=b'~' if !b"\\'".contains(&byte) => encoded.push(byte.into()),
            b'\n' => encoded.push_str("\\n"),
            _ => write!(encoded, "\\0{byte:03o}").expect("a string takes any text"),
        }
    }
    encoded
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const FARTHEST: Address = Address { number: u64::MAX, depth: 99 };

    fn is_safe_to_type(text: &str) -> bool {
        let is_safe = |line: &str| line.len() < 1000 && line.bytes().all(|b| (b' '..=b'~').contains(&b));
        text.trim_start_matches(WIPE).split('\n').all(is_safe)
    }

    #[test]
    fn the_setup_script_is_safe_to_type_and_its_echo_can_be_recognised() {
        let setup_script = setup_script("0123456789abcdef", FARTHEST, Setup::Remote);
        assert!(is_safe_to_type(&setup_script) && setup_script.lines().all(|line| line.contains(SIGNATURE)));
    }

    proptest! {
        #[test]
        fn any_command_is_safe_to_type(text in "(?s).{0,600}", cwd in prop::option::of("(?s).{1,200}")) {
            let Framed { first, rest } = command(&Command { text, cwd, suspends_job_control: true }, FARTHEST, Dialect::Other, true);
            prop_assert!(is_safe_to_type(&first) && is_safe_to_type(&rest));
        }
    }
}
