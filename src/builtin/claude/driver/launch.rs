//! Builds the CLI's command line from a run's options. Prompts and schemas go over the CLI's standard input
//! instead, where other users cannot read them and no length limit applies.

use std::num::NonZeroU32;
use std::path::PathBuf;

use serde_json::{Value, json};

use super::transcript;
use crate::builtin::claude::mode::Mode;
use crate::builtin::claude::schema::Schema;
use crate::builtin::claude::session::SessionId;
use crate::builtin::claude::setup::Setup;
use crate::builtin::javascript::without_nulls;
use crate::fault::Result;
use crate::mcp::origin::DEPTH_VARIABLE;
use crate::process::LaunchSpec;

const STREAMING: &str = "--print --input-format=stream-json --output-format=stream-json --verbose \
    --include-partial-messages --permission-prompt-tool=stdio";

/// What a conversation holds before the run.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum History {
    /// Nothing, and nobody knows the conversation's id yet.
    New,
    /// The conversation's earlier turns, if there have been any.
    IfAny,
    /// The conversation's earlier turns; it is an error if there are none.
    Required,
    /// The turns of another conversation, which stays as it is.
    CopyOf(SessionId),
}

#[derive(Clone, Default, PartialEq)]
pub struct Options {
    /// The working directory, with its links resolved.
    pub cwd: PathBuf,
    pub model: Option<String>,
    pub mode: Mode,
    pub effort: Option<&'static str>,
    /// Replaces the CLI's own system prompt.
    pub system_prompt: Option<String>,
    /// Whether the CLI's own system prompt replaces one that the conversation has had.
    pub is_prompt_reset: bool,
    pub appended_prompt: Option<String>,
    /// The only skills that Claude may use; `None` for all.
    pub skills: Option<Vec<String>>,
    pub schema: Option<Schema>,
    pub max_turns: Option<NonZeroU32>,
    /// In US dollars.
    pub max_cost: Option<f64>,
    /// The only tools that this run may use, and the MCP servers all of whose tools it may use; `None` for all.
    pub only_tools: Option<Vec<String>>,
    /// The tools that this run may not use, besides those that the user denies.
    pub denied_tools: Vec<String>,
    pub is_ephemeral: bool,
    /// How many agents stand above the caller.
    pub depth: u32,
}

impl Options {
    /// The options that the user has chosen, with nothing from a caller.
    pub fn new(setup: &Setup, cwd: PathBuf) -> Self {
        let model = setup.flags.model.clone();
        let mode = setup.flags.permission_mode;
        Self { cwd, model, mode, depth: setup.depth, ..Self::default() }
    }

    /// Whether a process that was started with these options can take a run with `other`. A process can
    /// change its model, and its mode except to or from `bypassPermissions`. Its limit on cost is for all its runs together.
    pub fn can_become(&self, other: &Self) -> bool {
        let bypasses = |options: &Self| options.mode == Mode::BypassPermissions;
        bypasses(self) == bypasses(other)
            && self.max_cost.is_none()
            && *other == Self { model: other.model.clone(), mode: other.mode, ..self.clone() }
    }

    /// As [`Self::can_become`], for a process that has yet to get its `initialize` request.
    pub fn can_begin(&self, other: &Self) -> bool {
        self.initialized_as(other).can_become(other)
    }

    /// These options, with those of `other` that are sent in the `initialize` request.
    pub(super) fn initialized_as(&self, other: &Self) -> Self {
        let Self { system_prompt, is_prompt_reset, appended_prompt, skills, schema, .. } = other.clone();
        Self { system_prompt, is_prompt_reset, appended_prompt, skills, schema, ..self.clone() }
    }

    pub fn allows_tool(&self, tool: &str) -> bool {
        let covers =
            |name: &String| name == tool || tool.starts_with(&format!("{}__", name.trim_end_matches("__*")));
        self.only_tools.as_ref().is_none_or(|names| names.iter().any(covers))
    }

    /// The `initialize` request, if any option has to be sent in it.
    pub(super) fn initialize_request(&self) -> Option<Value> {
        let request = without_nulls(json!({
            "systemPrompt": self.system_prompt.as_ref().map(|prompt| [prompt]),
            "appendSystemPrompt": self.appended_prompt,
            "skills": self.skills,
            "jsonSchema": self.schema.as_ref().map(Schema::for_cli),
            // `--tools` limits only the CLI's own tools, so the CLI is to ask about each use of another.
            "hooks": self.only_tools.as_ref().map(|_| json!({"PreToolUse": [{"matcher": "mcp__.*", "hookCallbackIds": ["tools"]}]})),
        }));
        (request != json!({})).then_some(request)
    }
}

/// The skills that a list of names allows; `None` for the list `all`.
pub fn skills(names: Vec<String>) -> Option<Vec<String>> {
    let names: Vec<_> =
        names.iter().map(|name| name.trim().to_owned()).filter(|name| !name.is_empty()).collect();
    (names != ["all"]).then_some(names)
}

/// The conversation from which a new process takes its history. The lock of `session` must be held.
pub(super) fn source(setup: &Setup, session: SessionId, history: History) -> Option<SessionId> {
    match history {
        History::New => None,
        History::Required => Some(session),
        _ if transcript::find(setup, session).is_some() => Some(session),
        History::IfAny => None,
        History::CopyOf(original) => Some(original),
    }
}

pub(super) fn program(
    setup: &Setup,
    options: &Options,
    session: SessionId,
    source: Option<SessionId>,
) -> Result<LaunchSpec> {
    let mut args: Vec<_> = STREAMING.split(' ').map(String::from).collect();
    // The mode is always given, since a settings file may name a more permissive default.
    args.push(format!("--permission-mode={}", options.mode));
    if !Mode::Auto.is_within(setup.flags.permission_mode) {
        // Without this setting, `plan` would let a classifier grant permissions, and any caller and Claude
        // itself may choose `plan`.
        args.push(r#"--settings={"useAutoModeDuringPlan":false}"#.into());
    }
    // Without a terminal, the CLI runs a directory's hooks and MCP servers without asking.
    if !setup.trusts(&options.cwd) {
        args.push("--setting-sources=user".into());
    }
    if let Some(source) = source {
        args.push(format!("--resume={source}"));
        if source != session {
            args.push("--fork-session".into());
        }
    }
    if source != Some(session) {
        args.push(format!("--session-id={session}"));
    }
    let sets_prompt =
        options.system_prompt.is_some() || options.appended_prompt.is_some() || options.is_prompt_reset;
    if source.is_some() && sets_prompt {
        // Without this flag, the CLI would keep the system prompt of the first turn.
        args.push("--system-prompt-snapshot=off".into());
    }
    if options.is_ephemeral {
        args.push("--no-session-persistence".into());
    }
    args.extend(options.model.iter().map(|model| format!("--model={model}")));
    args.extend(options.effort.map(|effort| format!("--effort={effort}")));
    let max_turns = options.max_turns.into_iter().chain(setup.flags.max_turns).min();
    args.extend(max_turns.map(|turns| format!("--max-turns={turns}")));
    args.extend(options.max_cost.map(|cost| format!("--max-budget-usd={cost}")));
    if let Some(names) = &options.only_tools {
        let own: Vec<_> =
            names.iter().map(String::as_str).filter(|name| !name.starts_with("mcp__")).collect();
        args.push(format!("--tools={}", own.join(",")));
    }
    let denied = setup.flags.deny_tool.iter().chain(&options.denied_tools);
    args.extend(denied.map(|tool| format!("--disallowedTools={tool}")));

    let mut env = setup.env.clone();
    env.insert(DEPTH_VARIABLE.into(), options.depth.saturating_add(1).to_string());
    env.insert("PWD".into(), options.cwd.to_string_lossy().into());
    Ok(LaunchSpec::new(Some(setup.executable()?), args, options.cwd.clone(), env))
}
