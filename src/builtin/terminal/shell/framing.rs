//! What is typed into a shell, so that it runs a command and marks where the output begins and ends.
//!
//! Only printable ASCII is typed, in lines that no terminal cuts, so a line editor finds nothing to act on.

use std::fmt::Write;

/// macOS and busybox take lines of 1024 bytes.
const MAX_PIECE: usize = 800;
/// Ctrl-E and Ctrl-U, which wipe what has been half typed.
pub const WIPE: &str = "\x05\x15";
/// The space keeps a line out of the history, and `:` takes the wiping keys if the terminal did not.
const LEAD: &str = " :;";
/// For a shell that has just started. They are left alone later, so that a command may change them.
const SETTINGS: &str = "export PAGER=cat GIT_PAGER=cat MANPAGER=cat SYSTEMD_PAGER=cat GH_PAGER=cat \
    AWS_PAGER= EDITOR=true VISUAL=true GIT_EDITOR=true; trap '{ __cl_m X \"$?;${PWD-}\"; } 2>/dev/null' EXIT";
/// Every line of a greeting has this in it.
pub const SIGNATURE: &str = "__cl_";

/// How a shell runs text in its own context, and survives a syntax error in it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Dialect {
    /// bash, which prints neither `exit` nor job numbers for what it sources.
    Source,
    /// zsh.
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

/// A line to type, and what follows it once the shell asks.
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
    let (encoded, mut rest) = (encode(command), String::new());
    let mut argument = String::new();
    if encoded.len() <= MAX_PIECE {
        // dash puts the last argument in `$_`, which `set -a` exports.
        argument = format!(" '{encoded}' _");
    } else {
        // As comments, the lines would do nothing if they reached the shell's prompt.
        for piece in encoded.as_bytes().chunks(MAX_PIECE).chain([&[][..]]) {
            rest.extend(["#", &String::from_utf8_lossy(piece), "\n"]);
        }
    }
    let run = match dialect {
        Dialect::Source => ". /dev/fd/19 19<<<\"$__cl_c\"",
        Dialect::Eval => "eval \"$__cl_c\"",
        Dialect::CommandEval => "command eval \"$__cl_c\"",
    };
    // `set -e` must not outlive its command, or any later failure would end the shell.
    let reset = "{ __cl_k \"$?\";set +euxv;} 2>/dev/null;[ -t 1 -a -t 2 ]||__cl_w=1";
    // Nor must `exec >log`, which would take the prompt and our lines. These redirections change nothing,
    // but the shell puts all three streams back after them.
    let run = format!("{{ {run};{reset};}} >&0 2>&0 <&1");
    // `&&:` passes a status on without setting off an ERR trap.
    let line = format!("{WIPE}{LEAD}__cl_b {number}{argument}&&:;{run};__cl_e 2>/dev/null&&:\n");
    Framed { line, rest }
}

/// For `printf %b`, inside single quotes.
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
            let Framed { line, rest } = command(&text, u64::MAX, Dialect::Source);
            prop_assert!(is_safe_to_type(&line) && is_safe_to_type(&rest));
        }
    }
}
