//! Chooses how a script is made to stop when it is interrupted.
//!
//! Ctrl-C reaches only the program in front. If that program catches it and exits, as pytest does, the shell runs the
//! script's next line. So the shell must learn of the interruption too, and then calls `__cl_i` of `setup.sh`.

use super::framing::Dialect;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Stop {
    /// The shell is the host's child, and gets SIGURG, which it traps.
    Signal,
    /// A remote bash looks at the window's size whenever a program has ended, and the host shrinks the window. The size
    /// passes through every relay, and no program can swallow it as it could a key.
    Window,
    /// Any other remote shell runs the script without job control, and so gets the Ctrl-C itself.
    SharedGroup,
    /// The command is a single one, so Ctrl-C is enough.
    #[default]
    CtrlC,
    /// The script needs job control: without it, a later Ctrl-C would reach the background job that it starts.
    Unsure,
}

impl Stop {
    pub fn choose(command: &str, is_child: bool, dialect: Dialect) -> Self {
        let command = command.trim();
        let is_script = command.contains(['\n', ';']) || command.contains("&&") || command.contains("||");
        if is_child {
            Self::Signal
        } else if dialect == Dialect::Bash {
            Self::Window
        } else if !is_script {
            Self::CtrlC
        } else if may_start_job(command) {
            Self::Unsure
        } else {
            Self::SharedGroup
        }
    }
}

/// Whether the text has an `&` that is no part of `&&`, of a redirection, or of a word such as a URL.
fn may_start_job(command: &str) -> bool {
    command.match_indices('&').any(|(at, _)| {
        let ends_word = command[at + 1..].chars().next().is_none_or(|next| " \t\n)}!|".contains(next));
        ends_word && !command[..at].ends_with(['&', '|', '<', '>'])
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn job_control_is_kept_for_a_single_command_and_for_a_background_job() {
        for (command, stop) in [
            ("./start.sh\n", Stop::CtrlC),
            ("test 2>&1 && curl 'u?a&b'; deploy", Stop::SharedGroup),
            ("cd app && serve &", Stop::Unsure),
            ("(serve&)\ntest", Stop::Unsure),
        ] {
            assert_eq!(Stop::choose(command, false, Dialect::Other), stop, "{command}");
        }
    }
}
