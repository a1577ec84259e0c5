//! `query`: runs one prompt, and prints one line of JSON.

use std::collections::VecDeque;
use std::io::{self, IsTerminal, Read, Write};
use std::time::Duration;

use serde::Serialize;
use serde_json::Value;

use super::Choices;
use crate::builtin::claude::driver::message::{TextKind, ToolCall};
use crate::builtin::claude::runs::event::{Event, Outcome, Status};
use crate::builtin::claude::runs::question::{Answer, Choice, Question};
use crate::builtin::claude::runs::{self, Job, MAX_PROMPT, Run, Runs, faults};
use crate::builtin::claude::session::SessionId;
use crate::fault::{Code, Fault, Result};
use crate::mcp::json;
use crate::process::signals::Signals;
use crate::stderr::log;
use crate::visible;

#[derive(clap::Args)]
pub struct Query {
    /// What Claude is to do, or - to read that from standard input
    #[arg(value_name = "PROMPT", allow_hyphen_values = true, value_parser = refuse_flag)]
    words: Option<String>,
    #[arg(hide = true)]
    stray: Vec<String>,
    /// The same as PROMPT
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    prompt: Option<String>,
    /// Continue the conversation with this `sessionId`
    #[arg(long, value_name = "ID")]
    resume: Option<String>,
    /// With --resume: continue a copy, and leave the original as it is
    #[arg(long)]
    fork: bool,
    /// Keep no record of the conversation, so that it cannot be resumed
    #[arg(long, value_name = "BOOL", hide_possible_values = true)]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    no_persist: Option<bool>,
    #[command(flatten)]
    choices: Choices,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct QueryOutput {
    text: String,
    session_id: SessionId,
    #[serde(skip_serializing_if = "Option::is_none")]
    parsed_output: Option<Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    denied: Vec<ToolCall>,
}

impl Query {
    pub async fn run(self) -> Result<()> {
        let mut words: Vec<_> = self.words.into_iter().chain(self.stray).collect();
        // nx-ce wants a value after every flag, so scripts write `--no-persist true`.
        if let Some(at) = words.iter().position(|word| word == "true").filter(|_| self.no_persist.is_some()) {
            words.remove(at);
        }
        let mut prompts = self.prompt.into_iter().chain(words);
        let prompt = prompts.next();
        let surplus = prompts.next();
        if let Some(surplus) = surplus {
            let message = format!("there is a prompt, and `{surplus:.100}` besides");
            return Err(Code::InvalidArgument.fault(message, "Give one prompt, in quotes."));
        }
        let prompt = match prompt {
            Some(dash) if dash == "-" => read_prompt()?,
            Some(prompt) => prompt,
            None => return Err(Code::InvalidArgument.fault("there is no prompt", "Write `query 'PROMPT'`.")),
        };
        let (session, history) =
            runs::choose_conversation(self.resume.map(|id| id.parse()).transpose()?, self.fork)?;
        let (setup, mut options) = self.choices.resolve()?;
        options.is_ephemeral = self.no_persist == Some(true);
        let runs = Runs::new(setup);
        let signals = Signals::listen();
        let run = runs
            .submit(Job { session, history, prompt: prompt.into(), options, keep_warm: Duration::ZERO })
            .await?;
        let (text, outcome) = follow(run, signals).await;
        let printed = print(session, text, outcome);
        runs.close().await;
        printed
    }
}

/// A prompt may begin with a dash, as a list does, but a mistyped flag must not pass for one.
fn refuse_flag(word: &str) -> Result<String, String> {
    let name = word.split('=').next().unwrap_or_default();
    let is_flag = name.starts_with('-') && name != "-" && !name.contains(char::is_whitespace);
    if is_flag {
        Err("there is no such flag; if it is the prompt, give it with --prompt".into())
    } else {
        Ok(word.into())
    }
}

fn read_prompt() -> Result<String> {
    let text = io::read_to_string(io::stdin().take(MAX_PROMPT as u64 + 4)).map_err(|error| {
        let hint = format!("Send at most {} MiB of UTF-8.", MAX_PROMPT >> 20);
        Code::InvalidArgument.fault(format!("the prompt cannot be read: {error}"), hint)
    })?;
    Ok(text.trim_start_matches('\u{feff}').into())
}

/// Returns all of the run's text, which is what nx-ce prints, and not only its last message.
async fn follow(mut run: Run, mut signals: Signals) -> (String, Outcome) {
    let has_user = io::stdin().is_terminal() && io::stderr().is_terminal();
    let mut text = String::new();
    let mut questions = VecDeque::<Question>::new();
    let mut asking = None;
    loop {
        if asking.is_none() {
            let ask = |question: Question| move || (ask(&question).unwrap_or(Answer::Declined), question.id);
            asking = questions.pop_front().map(ask).map(tokio::task::spawn_blocking);
        }
        tokio::select! {
            event = run.next() => match event {
                Event::Block(TextKind::Text, words) => text += &words,
                Event::Asked(question) if has_user => questions.push_back(question),
                Event::Asked(question) => run.handle.answer(question.id, Answer::NobodyToAsk),
                Event::Ended(outcome) => return (text, *outcome),
                _ => {}
            },
            Some(Ok((answer, question))) = async { Some(asking.as_mut()?.await) } => {
                asking = None;
                run.handle.answer(question, answer);
            }
            () = signals.next() => run.handle.cancel(),
        }
    }
}

/// Asks the user at the terminal. `None` is a refusal.
fn ask(question: &Question) -> Option<Answer> {
    let reply = |prompt: String| {
        // The text comes from the model, and must not command the terminal.
        write!(io::stderr(), "{}", visible::escape(&prompt)).ok()?;
        Some(io::stdin().lines().next()?.ok()?.trim().to_owned()).filter(|reply| !reply.is_empty())
    };
    let choices = question.choices();
    if choices.is_empty() {
        let offer = question.lasting_offer();
        let lasting =
            offer.as_ref().map(|offer| format!("Answer `a` to allow it for this conversation. {offer}.\n"));
        let reply = reply(format!(
            "{}\n{}{} [y/N] ",
            question.details(),
            lasting.unwrap_or_default(),
            question.title()
        ))?;
        return match reply.to_lowercase().as_str() {
            "y" | "yes" => Some(Answer::Allow),
            "a" => offer.map(|_| Answer::AllowForConversation),
            _ => None,
        };
    }
    let choose = |choice: &Choice| {
        let how = if choice.is_multiple { "any of " } else { "" };
        let labels = choice.labels().join(if choice.is_multiple { ", " } else { " / " });
        reply(format!("{}\n{} [{how}{labels}] ", choice.described(), choice.question))
            .map(|typed| vec![typed])
    };
    choices.iter().map(choose).collect::<Option<_>>().map(Answer::Chosen)
}

fn print(session_id: SessionId, text: String, outcome: Outcome) -> Result<()> {
    for call in &outcome.denied {
        log(format!("warning: Claude was denied a use of {}; see --permission-mode", call.name));
    }
    if let Some(note) = &outcome.note {
        log(format!("warning: {note}"));
    }
    match outcome.status {
        Status::Done => {}
        Status::Failed(fault) => return Err(fault),
        Status::Cancelled => {
            return Err(faults::cancelled("the run was cancelled", outcome.delivery, session_id));
        }
    }
    let printed = QueryOutput { text, session_id, parsed_output: outcome.output, denied: outcome.denied };
    writeln!(io::stdout(), "{}", json::text(&printed))
        .map_err(|error| Fault::io("write to", "standard output".as_ref(), error))
}
