//! Words the report on a job for its caller: the result's fields, and a note that says what to do next.

use std::ops::Range;

use crate::builtin::terminal::name::Name;
use crate::builtin::terminal::protocol::{Excerpt, Outcome, Reason, Report, Status};
use crate::builtin::terminal::shell::job::{JobResult, Kind};
use crate::builtin::terminal::shell::silence::{Prompt, Waiting};
use crate::builtin::terminal::shell::stop::Stop;
use crate::builtin::terminal::shell::{EDITOR_NOTICE, Shell};
use crate::fault::{Code, Fault, Result};

pub const GOES_ON: &str = "It goes on: `read` waits for more, and `send` with keys [\"C-c\"] stops it.";
pub const ANSWER_IT: &str = "Answer with `send`.";
pub const MAY_ANSWER_IT: &str =
    "Its last line looks like a prompt: answer with `send`, or `read` with `waitMs` to wait on.";
const NESTED: &str = "Commands now run in the nested shell, until it exits.";
const NO_EDITOR: &str = "It opened an editor, and none is set, so the file was left as it was. Give the text by a flag \
    such as `-m`, or set EDITOR, GIT_EDITOR or GIT_SEQUENCE_EDITOR for the command: to `sed -i …`, or to `vi`, which \
    `send` can work.";
const NEXT_RUN: &str =
    "The next `run` starts a new shell in the same directory, without this one's variables.";

/// The status of the session, as opposed to that of its last command.
pub fn status(shell: &Shell) -> Status {
    match shell.silence.waiting {
        _ if shell.has_ended() => Status::SessionEnded,
        _ if shell.is_idle() => Status::Ready,
        Some(_) => Status::WaitingForInput,
        None => Status::Running,
    }
}

pub fn report(session: &Name, shell: &Shell, excerpt: Excerpt, mut notes: Vec<String>) -> Result<Report> {
    let (status, exit_code, reason) = match shell.job.result {
        None => (status(shell), None, None),
        Some(JobResult::Failed(ref fault)) => return Err(fault.clone()),
        Some(JobResult::Launched) => (Status::Exited, Some(0), None),
        Some(JobResult::Nested) => (Status::Ready, None, None),
        Some(JobResult::Exited(code)) => (Status::Exited, Some(code), None),
        Some(JobResult::Interrupted { reason, code }) => (Status::Interrupted, code, Some(reason)),
        Some(JobResult::Destroyed { reason }) => (Status::Interrupted, None, Some(reason)),
        Some(JobResult::ShellEnded { code, .. }) => (Status::SessionEnded, Some(code), None),
        Some(JobResult::Closed) => (Status::SessionEnded, None, None),
    };
    let is_unknown = reason.is_some()
        || matches!(
            shell.job.result,
            Some(JobResult::ShellEnded { is_certain: false, .. } | JobResult::Closed)
        );
    if excerpt.matches.is_none() && excerpt.output.contains(&format!("{EDITOR_NOTICE} ")) {
        notes.push(NO_EDITOR.into());
    }
    notes.extend(advice(session, shell));
    Ok(Report {
        session: session.clone(),
        status,
        exit_code,
        excerpt,
        outcome: is_unknown.then_some(Outcome::Unknown),
        reason,
        matched: None,
        guess: shell.silence.waiting == Some(Waiting::Probably),
        session_destroyed: matches!(shell.job.result, Some(JobResult::Destroyed { .. })),
        note: notes.join(" "),
    })
}

pub fn advice(session: &Name, shell: &Shell) -> Option<String> {
    let cause = |reason| match reason {
        Reason::Timeout => "It reached `timeoutMs`",
        Reason::IdleTimeout => "It was silent for `idleTimeoutMs`",
        Reason::Cancelled => "The call was cancelled",
        Reason::Lost => "The shell lost track of it",
    };
    Some(match (&shell.job.result, shell.silence.waiting) {
        (None, _) if shell.output.modes().full_screen => {
            "A full-screen program is in front: work it with `send`. The output is its screen if that has changed, and \
             `screen` shows it at any time."
                .into()
        }
        (None, None) => GOES_ON.into(),
        (None, Some(_)) if shell.silence.prompt == Prompt::Secret => format!(
            "It asks for a secret. So that you need not see it, have the user type it after running \
             `chatloop-tools terminal attach {session}`, and `read` with `waitMs` meanwhile. Or answer with `send`."
        ),
        (None, Some(_)) if shell.silence.prompt == Prompt::None => {
            format!("{ANSWER_IT} It shows no prompt, so it may only be listening for keys: `read` waits for more.")
        }
        (None, Some(Waiting::Certainly)) => ANSWER_IT.into(),
        (None, Some(Waiting::Probably)) => MAY_ANSWER_IT.into(),
        (Some(JobResult::Launched), _) => "The shell is ready.".into(),
        (Some(JobResult::Nested), _) => NESTED.into(),
        (Some(JobResult::Exited(_) | JobResult::Failed(_)), _) => return None,
        (Some(JobResult::Interrupted { .. }), _) if shell.job.interrupt.is_none() => {
            "The command may have acted in part.".into()
        }
        (Some(JobResult::Interrupted { reason, .. }), _) => {
            let rest = if shell.job.stop == Stop::Unsure { ", and its later lines may have run" } else { "" };
            format!("{}, so it got Ctrl-C. It may have acted in part{rest}. The shell is usable.", cause(*reason))
        }
        (Some(JobResult::Destroyed { reason }), _) => format!(
            "{}, and the shell did not come back after Ctrl-C, so the session was destroyed. {NEXT_RUN}",
            cause(*reason)
        ),
        (Some(JobResult::ShellEnded { is_certain: true, .. }), _) => {
            format!("The shell has exited. {NEXT_RUN}")
        }
        (Some(JobResult::ShellEnded { .. }), _) => {
            format!(
                "The way to the shell has closed, and the command may have acted or still run. {NEXT_RUN}"
            )
        }
        (Some(JobResult::Closed), _) => "The session was closed.".into(),
    })
}

/// The note for the next command's result, if no caller received the previous job's result.
pub fn unreported(shell: &Shell) -> Option<String> {
    let how = match shell.job.result.as_ref().filter(|_| !shell.job.is_reported)? {
        JobResult::Exited(code) => format!("exited with code {code}"),
        JobResult::ShellEnded { code, .. } => {
            return Some(format!("The last shell exited with code {code}."));
        }
        JobResult::Nested => return Some(NESTED.into()),
        JobResult::Interrupted { .. } | JobResult::Destroyed { .. } => "was interrupted".into(),
        JobResult::Launched | JobResult::Failed(_) | JobResult::Closed => return None,
    };
    let what =
        if shell.job.kind == Kind::Typed { "A command typed at the prompt" } else { "The previous command" };
    Some(format!("{what} {how}; its output begins at offset {}.", shell.output.start()))
}

/// The note for a command that has just begun, if earlier output is unread. A `read` without an offset does
/// not go back before the command.
pub fn unread(shell: &Shell) -> Option<String> {
    let Range { start, end } = Some(shell.output.skipped()).filter(|range| !range.is_empty())?;
    Some(format!("{} characters of earlier output are unread: `read` from offset {start}.", end - start))
}

/// The error for a command that waited for a launch that failed. If only the `cd` failed, the shell is
/// usable, and the hint says so.
pub fn not_launched(shell: &Shell, fault: &Fault) -> Fault {
    if shell.has_ended() {
        return fault.clone();
    }
    let hint = format!("Repeat it to run in {}, or begin it with a `cd`.", shell.launch.directory());
    Fault { hint, ..fault.clone() }
}

pub fn no_directory(shell: &Shell) -> Fault {
    let hint =
        format!("Give a directory that exists. A relative one starts at {}.", shell.launch.directory());
    Code::InvalidArgument.fault("the shell cannot enter `cwd`, so nothing was run", hint)
}

pub fn nested_exit(shell: &Shell) -> String {
    format!(
        "The nested shell has ended, so later commands run in the one around it ({}).",
        shell.launch.location()
    )
}

/// The error for a command that may have been meant for a nested shell that has gone.
pub fn not_nested(shell: &Shell) -> Fault {
    let hint = format!("{} Repeat it to run there, or start the nested shell again.", nested_exit(shell));
    Code::UnknownSession.fault("the shell that took the last command is gone, so nothing was run", hint)
}

pub fn busy(session: &Name, shell: &Shell) -> Fault {
    let (why, first) = match shell.silence.waiting {
        Some(_) if shell.job.has_failed_to_nest => {
            ("the program in front did not answer as a POSIX shell", "Work it with `send`")
        }
        Some(_) if shell.silence.prompt == Prompt::Interpreter => (
            "a program waits for input",
            "If it is a shell, repeat with `nested: true`. Else answer or leave it with `send`",
        ),
        Some(Waiting::Certainly) => ("a program waits for input", "Answer or leave it with `send`"),
        Some(Waiting::Probably) => ("a program seems to wait for input", "Answer or leave it with `send`"),
        None => ("an earlier command still runs", "Wait for it with `read`"),
    };
    Code::SessionBusy.fault(
        format!("session {session} is busy, so nothing was typed: {why}"),
        format!("{first}, stop it with keys [\"C-c\"], `close` the session, or name another `session`."),
    )
}
