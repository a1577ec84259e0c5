//! Puts a command's yes-or-no question to the user as an elicitation, and types the answer.

use std::time::Duration;

use rmcp::model::{InputRequiredResult, InputResponses};
use serde::{Deserialize, Serialize};
use serde_json::Map;

use super::host::{ANSWER_IT, GOES_ON, MAY_ANSWER_IT};
use super::name::Name;
use super::output::HEAD;
use super::protocol::{Answer, Report, Request, Status};
use super::shell::prompt;
use crate::builtin::elicitation::{self, MAX_ROUNDS};
use crate::pattern::Pattern;
use crate::visible;

const KEY: &str = "terminal";
/// How many lines of output the user is shown, including the question.
const SHOWN_LINES: usize = 20;
/// How long a program gets to act on the answer before Enter is pressed.
pub const REACTION_TIME: Duration = Duration::from_secs(2);

/// A question that is with the user. The client returns it with the answer, so the server keeps nothing.
#[derive(Serialize, Deserialize)]
pub struct Question {
    pub session: Name,
    /// The offsets at which the call's output begins and at which the question ends.
    from: u64,
    end: u64,
    answers: [String; 2],
    /// How many questions the call has asked.
    pub round: u32,
    /// The sentences that begin the call's `note`.
    pub notes: String,
}

/// The part of a report's note that tells what has happened, without the advice that a later report outdates.
pub fn events(report: &Report) -> &str {
    let advice = [GOES_ON, ANSWER_IT, MAY_ANSWER_IT].iter().find_map(|advice| report.note.find(advice));
    report.note[..advice.unwrap_or(report.note.len())].trim_end()
}

impl Question {
    /// The question that ends a report's output, if a call that has asked `round` questions may ask another.
    pub fn ending(report: &Report, round: u32) -> Option<Self> {
        let excerpt = &report.excerpt;
        let answers = prompt::yes_and_no(excerpt.output.rsplit('\n').next()?)?;
        let is_open = report.status == Status::WaitingForInput && !excerpt.more && excerpt.matches.is_none();
        let from = match &excerpt.omitted {
            Some(omitted) => omitted.offset - HEAD,
            None => excerpt.next_offset - excerpt.output.chars().count() as u64,
        };
        (is_open && round < MAX_ROUNDS).then(|| Self {
            session: report.session.clone(),
            from,
            end: excerpt.next_offset,
            answers: answers.map(String::from),
            round: round + 1,
            notes: events(report).into(),
        })
    }

    pub fn ask(&self, output: &str) -> InputRequiredResult {
        let lines: Vec<_> = output.lines().rev().take(SHOWN_LINES).map(visible::excerpt).collect();
        let shown = String::from_iter(lines.iter().rev().flat_map(|line| ["\n", line]));
        let message = format!(
            "A command in the terminal session {} asks. Accept for yes, or decline for no.\n{shown}",
            self.session
        );
        elicitation::request(KEY, &message, Map::new(), self)
    }

    /// What to type for the user's response; `None` if the user has dismissed the question.
    pub fn answer(&self, responses: Option<&InputResponses>) -> Option<&str> {
        match elicitation::response(KEY, responses)["action"].as_str()? {
            "accept" => Some(&self.answers[0]),
            "decline" => Some(&self.answers[1]),
            _ => None,
        }
    }

    /// The request that types `text`, without Enter: a program that takes a single key would leave the Enter to the
    /// next question.
    pub fn typing(&self, text: &str, until: Option<Pattern>) -> Request {
        Request::Answer(Answer { text: text.into(), question_end: self.end, from: self.from, until })
    }

    /// The request that goes on after `report`, which followed the typing of `text`. It presses Enter if the program
    /// has printed nothing but the echo, and still waits.
    pub fn submitting(&self, text: &str, report: &Report, until: Option<Pattern>) -> Request {
        let end = report.excerpt.next_offset;
        let is_echo = end == self.end + text.len() as u64 && report.excerpt.output.ends_with(text);
        let needs_enter = report.status == Status::WaitingForInput && is_echo;
        let text = if needs_enter { "\r" } else { "" };
        Request::Answer(Answer { text: text.into(), question_end: end, from: self.from, until })
    }
}
