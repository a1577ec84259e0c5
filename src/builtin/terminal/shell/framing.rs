//! Builds the lines that make a shell run a command and mark where its output begins and ends.
//!
//! A command is typed as printable ASCII in lines that no terminal truncates, so a line editor finds nothing
//! to act on.

use std::fmt::Write;

/// How much of an encoded command goes on one line. macOS and busybox accept lines of 1024 bytes.
const MAX_PIECE: usize = 800;
/// Ctrl-E and Ctrl-U, which erase a partly typed line.
pub const WIPE: &str = "\x05\x15";
/// Begins each typed command. The space keeps the line out of the history, and `:` absorbs the keys of `WIPE`
/// if the terminal did not.
const LEAD: &str = " :;";
/// The settings for a new shell. They are not applied again later, so that a command may change them.
const SETTINGS: &str = "export PAGER=cat GIT_PAGER=cat MANPAGER=cat SYSTEMD_PAGER=cat GH_PAGER=cat \
    AWS_PAGER= EDITOR=true VISUAL=true GIT_EDITOR=true; trap '{ __cl_m X \"$?;${PWD-}\"; } 2>/dev/null' EXIT";
/// Text that occurs in every line of the setup script, and so identifies its echo.
pub const SIGNATURE: &str = "__cl_";

/// How a shell runs text in its own context and survives a syntax error in it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Dialect {
    /// For bash, which prints neither `exit` nor job numbers for what it sources.
    Source,
    /// For Apple's bash 3.2, which goes on with a script after Ctrl-C unless it is in a loop.
    SourceInLoop,
    /// For zsh.
    Eval,
    #[default]
    CommandEval,
}

/// Which shell the setup script is typed into.
#[derive(Clone, Copy, PartialEq)]
pub enum Setup {
    NewShell,
    /// A shell that was set up before, and must confirm that it still reads commands.
    SameShell,
}

/// A framed command: the line to type first, and the lines to type when the shell asks for them.
pub struct Framed {
    pub line: String,
    pub rest: String,
}

pub fn setup_script(token: &str, number: u64, setup: Setup) -> String {
    let answer = format!("__cl_n={number}; __cl_e H \"$__cl_d\"");
    let script = include_str!("setup.sh").replace("TOKEN", token);
    let lines = script.lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    let lines: Vec<_> =
        lines.chain((setup == Setup::NewShell).then_some(SETTINGS)).chain([answer.as_str()]).collect();
    format!("{WIPE}{LEAD}{}\n", lines.join("\n "))
}

pub fn command(command: &str, number: u64, dialect: Dialect) -> Framed {
    let encoded = encode(command);
    let mut rest = String::new();
    let mut argument = String::new();
    if encoded.len() <= MAX_PIECE {
        // dash puts the last argument in `$_`, which `set -a` exports.
        argument = format!(" '{encoded}' _");
    } else {
        // Each line is a comment, so that it does nothing if it reaches the shell's prompt.
        for piece in encoded.as_bytes().chunks(MAX_PIECE).chain([&[][..]]) {
            rest.extend(["#", &String::from_utf8_lossy(piece), "\n"]);
        }
    }
    let run = match dialect {
        Dialect::Source => ". /dev/fd/19 19<<<\"$__cl_c\"",
        Dialect::SourceInLoop => "for _ in 1;do . /dev/fd/19 19<<<\"$__cl_c\";done",
        Dialect::Eval => "eval \"$__cl_c\"",
        Dialect::CommandEval => "command eval \"$__cl_c\"",
    };
    // `set -e` must not outlive its command, or any later failure would end the shell.
    let reset = "{ __cl_k \"$?\";set +euxv;} 2>/dev/null;[ -t 1 -a -t 2 ]||__cl_w=1";
    // `exec >log` must not outlive its command either, since it would capture the prompt and the typed lines.
    // These redirections change nothing, but the shell restores all three streams after them.
    let run = format!("{{ {run};{reset};}} >&0 2>&0 <&1");
    // `&&:` passes a status on without triggering an ERR trap.
    let line = format!("{WIPE}{LEAD}__cl_b {number}{argument}&&:;{run};__cl_e 2>/dev/null&&:\n");
    Framed { line, rest }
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

    fn is_safe_to_type(text: &str) -> bool {
        let is_safe = |line: &str| line.len() < 1000 && line.bytes().all(|b| (b' '..=b'~').contains(&b));
        text.trim_start_matches(WIPE).split('\n').all(is_safe)
    }

    #[test]
    fn the_setup_script_is_safe_to_type_and_its_echo_can_be_recognised() {
        let setup_script = setup_script("0123456789abcdef", u64::MAX, Setup::NewShell);
        assert!(is_safe_to_type(&setup_script) && setup_script.lines().all(|line| line.contains(SIGNATURE)));
    }

    proptest! {
        #[test]
        fn any_command_is_safe_to_type(text in "(?s).{0,600}") {
            let Framed { line, rest } = command(&text, u64::MAX, Dialect::SourceInLoop);
            prop_assert!(is_safe_to_type(&line) && is_safe_to_type(&rest));
        }
    }
}
