//! Turns the params of `run` into a job. Keys that are not named here are ignored.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Deserialize;
use serde_json::Value;

use super::error::Error;
use super::identity::bare_model;
use crate::builtin::claude::driver::launch::Options;
use crate::builtin::claude::driver::transcript;
use crate::builtin::claude::mode::Mode;
use crate::builtin::claude::runs::{self, Job};
use crate::builtin::claude::schema::Schema;
use crate::builtin::claude::session::{self, SessionId};
use crate::builtin::claude::setup::{self, MAX_TIME, Setup};
use crate::config::text_file::read_text;
use crate::fault::Fault;

const MAX_PERSONA: usize = 1 << 20;
/// The CLI's tool names. They are case-sensitive, and hosts write them in lower case.
const TOOLS: &str =
    "Agent AskUserQuestion Bash Edit Glob Grep NotebookEdit Read Skill Task WebFetch WebSearch Write";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Params {
    pub run_id: String,
    task: Task,
    #[serde(default)]
    pub ctx: Context,
    pub resume: Option<Resume>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Task {
    prompt: String,
    schema: Option<Value>,
    thinking_level: Option<String>,
    max_turns: Option<f64>,
    grace_turns: Option<f64>,
    skill: Option<String>,
    skill_path: Option<PathBuf>,
    agent: Option<PathBuf>,
    append_system_prompt: Option<Vec<String>>,
    fork: Option<bool>,
    fork_source: Option<PathBuf>,
    #[serde(default)]
    worktree: Value,
    conversation: Option<bool>,
    idle_timeout_ms: Option<f64>,
    deny_tools: Option<Vec<String>>,
    permission_mode: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Context {
    cwd: Option<PathBuf>,
    model: Option<String>,
    schema_env: Option<String>,
    pub engine_fallback: Option<Value>,
    pub stream_mode: Option<String>,
    pub session_dir: Option<PathBuf>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Resume {
    pub record_id: String,
    resume: Option<Anchor>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Anchor {
    session_ref: BTreeMap<String, String>,
    #[serde(rename = "journalPath")]
    _journal_path: Option<String>,
}

impl Params {
    /// Each option that cannot be applied as it was asked for adds a message to `warnings`.
    pub fn job(&self, setup: &Setup, warnings: &mut Vec<String>) -> Result<Job, Error> {
        let task = &self.task;
        let is_fork = task.fork == Some(true) || task.fork_source.is_some();
        let (session, history) = runs::choose_conversation(self.earlier_session(setup)?, is_fork)?;
        let written = self.ctx.schema_env.as_deref().map(Schema::parse);
        let usual = Options::new(setup, self.directory()?);
        let options = Options {
            model: self.ctx.model.as_deref().map(|model| bare_model(model).into()).or(usual.model.clone()),
            mode: task.mode(usual.mode, warnings),
            effort: task.effort(warnings),
            appended_prompt: task.persona()?,
            skills: task.skill.clone().filter(|_| task.skill_path.is_none()).map(|skill| vec![skill]),
            schema: task.schema.clone().map(Schema::new).or(written).transpose()?,
            max_turns: task
                .max_turns
                .and_then(|turns| NonZeroU32::new(turns as u32))
                .map(|turns| turns.saturating_add(task.grace_turns.unwrap_or(0.0) as u32)),
            denied_tools: task.deny_tools.iter().flatten().map(|tool| tool_name(tool)).collect(),
            ..usual
        };
        let keep_warm = match task.idle_timeout_ms {
            _ if self.resume.is_none() && task.conversation != Some(true) => Duration::ZERO,
            None => setup.flags.keep_warm,
            Some(..=0.0) => MAX_TIME,
            Some(ms) => Duration::from_millis(ms as u64).min(MAX_TIME),
        };
        Ok(Job { session, history, prompt: task.prompt.as_str().into(), options, keep_warm })
    }

    pub fn worktree(&self) -> Option<&str> {
        self.task.worktree["path"].as_str()
    }

    fn directory(&self) -> Result<PathBuf, Error> {
        let chosen = self.worktree().map(Path::new).or(self.ctx.cwd.as_deref());
        let cwd = setup::working_directory(&std::env::current_dir().unwrap_or_default(), chosen)?;
        // In a linked worktree, `.git` is a file.
        if self.task.worktree == true && !cwd.ancestors().any(|folder| folder.join(".git").is_file()) {
            let recovery = "Create the worktree, and give it as `task.worktree.path` or `ctx.cwd`.";
            return Err(Error::new(
                "engine_capability_unsupported",
                "this engine makes no worktree",
                recovery,
            ));
        }
        Ok(cwd)
    }

    /// The conversation to continue or fork. Only its id is taken from the host, never a path.
    fn earlier_session(&self, setup: &Setup) -> Result<Option<SessionId>, Error> {
        let anchor = self.resume.as_ref().and_then(|resume| resume.resume.as_ref());
        let id = match (&self.task.fork_source, anchor) {
            (Some(file), _) => file.file_stem().unwrap_or_default().to_string_lossy(),
            (None, Some(anchor)) => anchor.session_ref.get("sessionId").map_or("", String::as_str).into(),
            (None, None) if self.task.fork == Some(true) => {
                let message = "this engine can fork only a conversation of its own, and none is named";
                let recovery =
                    "Give an outcome's `sessionFile` as `forkSource`, or put the context in the prompt.";
                return Err(Error::new("engine_capability_unsupported", message, recovery));
            }
            (None, None) => return Ok(None),
        };
        let known = id.parse().ok().filter(|&session| transcript::find(setup, session).is_some());
        Ok(Some(known.ok_or_else(|| session::unknown(format!("Claude has no transcript of `{id:.80}`")))?))
    }
}

impl Task {
    /// A host sends the same mode to every engine, so a mode above `ceiling` is lowered, not refused.
    fn mode(&self, ceiling: Mode, warnings: &mut Vec<String>) -> Mode {
        let Some(name) = &self.permission_mode else { return ceiling };
        let asked = Mode::named(name);
        let mode = Some(asked.unwrap_or_default()).filter(|mode| mode.is_within(ceiling)).unwrap_or(ceiling);
        if asked != Some(mode) {
            warnings.push(format!(
                "permissionMode `{name:.40}` is unknown or beyond --permission-mode; using `{mode}`"
            ));
        }
        mode
    }

    fn effort(&self, warnings: &mut Vec<String>) -> Option<&'static str> {
        let level = self.thinking_level.as_deref()?;
        let wanted = if matches!(level, "off" | "minimal") { "low" } else { level };
        let effort = ["low", "medium", "high", "xhigh", "max"].into_iter().find(|effort| *effort == wanted);
        if effort.is_none() {
            warnings.push(format!("thinkingLevel `{level:.40}` is unknown, and ignored"));
        }
        effort
    }

    /// The text to append to the system prompt: the agent's file, the skill's file, and the host's own
    /// additions.
    fn persona(&self) -> Result<Option<String>, Fault> {
        let skill = self
            .skill_path
            .as_ref()
            .map(|path| if path.is_dir() { path.join("SKILL.md") } else { path.clone() });
        let additions = self.append_system_prompt.clone().unwrap_or_default();
        // Some hosts put a name in `agent`, and some have already added its text.
        let agent = self.agent.iter().filter(|agent| agent.is_absolute());
        let mut parts = agent.chain(&skill).map(|path| instructions(path)).collect::<Result<Vec<_>, _>>()?;
        parts.retain(|part| !additions.iter().any(|addition| addition.contains(part)));
        parts.extend(additions);
        Ok(Some(parts.join("\n\n")).filter(|persona| !persona.is_empty()))
    }
}

/// Reads a Markdown file, without its front matter.
fn instructions(path: &Path) -> Result<String, Fault> {
    let text =
        read_text(path, MAX_PERSONA)?.ok_or_else(|| Fault::io("read", path, "there is no such file"))?;
    let text = text.trim().replace("\r\n", "\n");
    let mut lines = text.lines();
    let has_front_matter = lines.next().is_some_and(is_fence) && lines.any(is_fence);
    Ok(if has_front_matter { lines.collect::<Vec<_>>().join("\n").trim().into() } else { text })
}

fn is_fence(line: &str) -> bool {
    line.trim_end() == "---"
}

fn tool_name(written: &str) -> String {
    let plain = written.replace(['_', '-'], "");
    TOOLS.split(' ').find(|tool| tool.eq_ignore_ascii_case(&plain)).unwrap_or(written).into()
}
