//! The protocol on a session's socket. A connection carries one request, any number of progress replies and
//! one final reply, each as a line of JSON.
//!
//! The MCP server may send [`CANCEL`] before the final reply. If it only disconnects, as in a crash, the
//! command goes on.

use std::ops::Not;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::driver::Driver;
use super::launch::Launch;
use super::name::Name;
use crate::fault::Fault;
use crate::pattern::Pattern;

/// The argument that makes this program a session's host. The session's name follows it.
pub const HOST_ROLE: &str = "terminal-host";
/// The protocol's latest version. A session outlives an upgrade, so the two ends may be different builds.
pub const VERSION: u32 = 2;
pub const CANCEL: &str = "cancel";

#[derive(Serialize, Deserialize)]
pub struct Envelope<T> {
    pub version: u32,
    /// How long the caller will wait for the command to end.
    pub wait: Duration,
    pub request: T,
}

#[derive(Serialize, Deserialize)]
pub enum Request {
    Open(Open),
    Run(Run),
    Read(Read),
    Send {
        text: String,
        keys: Vec<String>,
        until: Option<Pattern>,
    },
    Answer(Answer),
    /// Asks for a reply once tmux has drawn all the output so far.
    Draw,
    Describe,
    Close,
}

impl Request {
    /// The oldest version that has all that this request asks for. An older host would ignore the rest.
    pub fn version(&self) -> u32 {
        let is_new = match self {
            Self::Run(Run { cwd, may_nest, until, .. }) => cwd.is_some() || *may_nest || until.is_some(),
            Self::Read(Read { until, grep, .. }) => until.is_some() || grep.is_some(),
            Self::Send { until, .. } => until.is_some(),
            Self::Answer(_) => true,
            Self::Open(_) | Self::Draw | Self::Describe | Self::Close => false,
        };
        if is_new { VERSION } else { 1 }
    }
}

#[derive(Serialize, Deserialize)]
pub struct Open {
    pub launch: Launch,
    /// Whether the caller gave a `driver` or a `config`, and so chose where the shell runs.
    #[serde(rename = "is_placed")]
    pub has_location: bool,
    pub close_when_idle: Option<Duration>,
    /// The user's patterns for a last line that waits for input.
    #[serde(default)]
    pub prompts: Vec<Pattern>,
}

#[derive(Serialize, Deserialize)]
pub struct Run {
    pub command: String,
    pub limits: Limits,
    pub cwd: Option<String>,
    /// Whether a shell that is in front, or that the command starts, is to take the commands.
    #[serde(default)]
    pub may_nest: bool,
    pub until: Option<Pattern>,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Limits {
    pub wall_clock: Option<Duration>,
    pub silence: Option<Duration>,
}

#[derive(Serialize, Deserialize)]
pub struct Read {
    pub offset: Option<u64>,
    pub limit: Option<u64>,
    /// Whether the caller gave `waitMs`. If so, a wait for input that was already reported does not end the call.
    #[serde(rename = "is_patient")]
    pub has_explicit_wait: bool,
    pub until: Option<Pattern>,
    pub grep: Option<Pattern>,
}

/// The user's answer to a question. It is typed only if the program still waits at that question.
#[derive(Serialize, Deserialize)]
pub struct Answer {
    pub text: String,
    /// The offset at which the question ends.
    pub question_end: u64,
    /// The offset from which output is returned.
    pub from: u64,
    pub until: Option<Pattern>,
}

#[derive(Serialize, Deserialize)]
pub enum Reply {
    /// The tail of the output so far. More replies follow.
    Progress(String),
    Opened(Opened),
    Report(Report),
    Drawn,
    Described(Description),
    Closed(Closed),
    Failed(Fault),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "SessionStatus")]
pub enum Status {
    /// The shell is ready for a command.
    Ready,
    Exited,
    Running,
    WaitingForInput,
    Interrupted,
    SessionEnded,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    Timeout,
    IdleTimeout,
    Cancelled,
    /// The shell returned to its prompt without reporting on the command.
    Lost,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Unknown,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    pub session: Name,
    pub status: Status,
    pub exit_code: Option<i32>,
    #[serde(flatten)]
    pub excerpt: Excerpt,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub outcome: Option<Outcome>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<Reason>,
    /// Whether the output matches `until`, if that was given.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub matched: Option<bool>,
    /// Whether `waiting_for_input` was guessed from the text of the output alone.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub guess: bool,
    #[serde(default, skip_serializing_if = "Not::not")]
    pub session_destroyed: bool,
    /// What the fields mean for the caller, and what to do next.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub note: String,
}

impl Report {
    pub fn prefix_note(&mut self, sentences: &str) {
        self.note = format!("{sentences} {}", self.note).trim().into();
    }
}

/// A part of a session's output. Offsets count characters from the beginning of the session.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Excerpt {
    pub output: String,
    pub next_offset: u64,
    /// Whether there is already output beyond `next_offset`.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub more: bool,
    /// The part that was left out between the head and the tail.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub omitted: Option<Omitted>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub valid_from: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lost_chars: Option<u64>,
    /// For `grep`, the number of lines in `output`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub matches: Option<u64>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Omitted {
    pub offset: u64,
    pub chars: u64,
}

#[derive(Serialize, Deserialize)]
pub struct Opened {
    pub session: Name,
    pub reused: bool,
    pub status: Status,
    /// The output so far of a launch that has not finished.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub output: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub note: String,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "Session")]
pub struct Description {
    #[schemars(with = "String")]
    pub session: Name,
    #[schemars(with = "String")]
    pub driver: Driver,
    pub target: Option<String>,
    /// The session was opened with `launchCmd`, so its shell may be anywhere.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub launch_cmd: bool,
    pub status: Status,
    /// The shell's directory when the last command ended.
    pub cwd: Option<String>,
    pub idle_seconds: u64,
}

#[derive(Serialize, Deserialize)]
pub struct Closed {
    pub session: Name,
    pub closed: bool,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub note: String,
}
