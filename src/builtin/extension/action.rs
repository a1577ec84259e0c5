//! The seven actions: how each is listed, and which arguments it takes.

use rmcp::model::{JsonObject, Tool};
use serde_json::{Value, json};

use super::failure::Failure;
use crate::fault::Code;

/// Lengths are in UTF-16 units, as the extension counts them.
const MAX_PROMPT: usize = 4000;
const MAX_REASON: usize = 400;
/// The largest whole number that JavaScript holds exactly.
const MAX_TAB: u64 = (1 << 53) - 1;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Action {
    ChatText,
    ChatDom,
    ChatScreenshot,
    Clean,
    Reload,
    Continue,
    Handoff,
}

/// An action whose arguments have been checked.
#[derive(Debug)]
pub struct Invocation {
    pub action: Action,
    /// The arguments that follow the extension's command.
    pub words: Vec<String>,
    /// The command's standard input. A prompt or a token is never an argument, which other users could read.
    pub input: String,
}

impl Action {
    pub const ALL: [Self; 7] = [
        Self::ChatText,
        Self::ChatDom,
        Self::ChatScreenshot,
        Self::Clean,
        Self::Reload,
        Self::Continue,
        Self::Handoff,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::ChatText => "chat_text",
            Self::ChatDom => "chat_dom",
            Self::ChatScreenshot => "chat_screenshot",
            Self::Clean => "clean",
            Self::Reload => "reload",
            Self::Continue => "continue",
            Self::Handoff => "handoff",
        }
    }

    fn description(self) -> &'static str {
        match self {
            Self::ChatText => "Read the text of the chat tab that the Chat Loop extension owns.",
            Self::ChatDom => "Read the HTML of the chat tab that the Chat Loop extension owns.",
            Self::ChatScreenshot => "Bring the extension's chat tab to the front, and take a PNG of it.",
            Self::Clean => "Empty the composer of a tab. Nothing is sent.",
            Self::Reload => "Ask the extension to reload. Whether it does is not confirmed.",
            Self::Continue => {
                "Queue `nextPrompt` as the next prompt of this turn's chat; queued is not sent. To see \
                 what became of it, give `intentId` or `lookup: true` in its place. `turnToken` is a \
                 lower-case UUID."
            }
            Self::Handoff => {
                "Queue a handoff of this turn's chat, with an optional `reason`; queued is not done. To see \
                 what became of it, give `intentId` or `lookup: true` in its place. `turnToken` is a \
                 lower-case UUID."
            }
        }
    }

    pub fn tool(self) -> Tool {
        let intent = |key: &str, text: Value| {
            let intent_id = json!({"type": "string", "pattern": "^[a-f0-9]{32}$"});
            let properties = json!({
                "turnToken": {"type": "string"}, key: text, "intentId": intent_id,
                "lookup": {"type": "boolean"},
            });
            (properties, vec!["turnToken"])
        };
        let (properties, required) = match self {
            Self::Clean => (json!({"tabId": {"type": "integer", "minimum": 1}}), vec!["tabId"]),
            Self::Continue => {
                intent("nextPrompt", json!({"type": "string", "minLength": 1, "maxLength": MAX_PROMPT}))
            }
            Self::Handoff => intent("reason", json!({"type": "string", "maxLength": MAX_REASON})),
            _ => (json!({}), Vec::new()),
        };
        let tool = json!({
            "name": self.name(),
            "description": self.description(),
            "inputSchema": {
                "type": "object", "properties": properties, "required": required,
                "additionalProperties": false,
            },
            "annotations": {"readOnlyHint": matches!(self, Self::ChatText | Self::ChatDom)},
        });
        serde_json::from_value(tool).expect("it is a tool")
    }

    pub fn invocation(self, arguments: JsonObject) -> Result<Invocation, Failure> {
        let mut words: Vec<_> =
            ["extension"].into_iter().chain(self.name().split('_')).map(String::from).collect();
        let checked = match self {
            Self::Clean => match tab(&arguments) {
                Ok(tab) => {
                    words.push(tab.to_string());
                    Ok(String::new())
                }
                Err(why) => Err(why),
            },
            Self::Continue | Self::Handoff => {
                self.check_intent(&arguments).map(|()| json!(arguments).to_string())
            }
            _ => arguments.is_empty().then(String::new).ok_or("This action takes no arguments"),
        };
        let input = checked.map_err(|why| Failure::not_run(Code::InvalidArgument, why))?;
        Ok(Invocation { action: self, words, input })
    }

    fn check_intent(self, arguments: &JsonObject) -> Result<(), &'static str> {
        let require = |holds: bool, rule| holds.then_some(()).ok_or(rule);
        let token = arguments.get("turnToken").and_then(Value::as_str).unwrap_or_default();
        let is_uuid =
            token.split('-').map(str::len).eq([8, 4, 4, 4, 12]) && is_hex_id(&token.replace('-', ""));
        require(is_uuid, "`turnToken` must be a UUID in lower case")?;
        let others = arguments.iter().filter(|(key, _)| *key != "turnToken");
        match (self, others.map(|(key, value)| (key.as_str(), value)).collect::<Vec<_>>().as_slice()) {
            (_, [("lookup", lookup)]) => require(**lookup == true, "`lookup` must be true, or be left out"),
            (_, [("intentId", id)]) => {
                require(id.as_str().is_some_and(is_hex_id), "`intentId` must be 32 hex digits in lower case")
            }
            (Self::Continue, [("nextPrompt", Value::String(prompt))]) => require(
                !prompt.chars().all(is_blank) && fits(prompt, MAX_PROMPT, "\n"),
                "`nextPrompt` must be 1 to 4000 UTF-16 units, not blank, with no control \
                 character but line feed",
            ),
            (Self::Continue, _) => {
                Err("Beside `turnToken`, give one of `nextPrompt` (text), `intentId` and `lookup`")
            }
            (_, []) => Ok(()),
            (_, [("reason", Value::String(reason))]) => {
                require(fits(reason, MAX_REASON, ""), "`reason` must be one line of up to 400 UTF-16 units")
            }
            _ => Err("Beside `turnToken`, give at most one of `reason` (text), `intentId` and `lookup`"),
        }
    }
}

fn tab(arguments: &JsonObject) -> Result<u64, &'static str> {
    // To JavaScript, 7.0 is 7.
    let number = arguments.get("tabId").and_then(Value::as_f64).filter(|_| arguments.len() == 1);
    let whole = number.filter(|number| number.fract() == 0.0 && (1.0..=MAX_TAB as f64).contains(number));
    whole.map(|number| number as u64).ok_or("Give `tabId` alone, as a whole number from 1 to 2^53-1")
}

pub fn is_hex_id(text: &str) -> bool {
    text.len() == 32 && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}

/// Whether JavaScript's `trim` removes `c`.
fn is_blank(c: char) -> bool {
    c == '\u{feff}' || c.is_whitespace() && c != '\u{85}'
}

fn fits(text: &str, max_len: usize, allowed_controls: &str) -> bool {
    text.encode_utf16().count() <= max_len && text.chars().all(|c| c >= ' ' || allowed_controls.contains(c))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn a_prompt_is_counted_in_utf_16_and_arrives_unchanged(
            pairs in 1990..2010_usize,
            rest in "[a\"\\\\é\n]{1,9}",
            token in "[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}",
        ) {
            let arguments = json!({"turnToken": token, "nextPrompt": "😀".repeat(pairs) + &rest});
            let invocation = Action::Continue.invocation(arguments.as_object().unwrap().clone());
            let input = invocation.ok().map(|invocation| invocation.input);
            let is_short = 2 * pairs + rest.chars().count() <= MAX_PROMPT;
            prop_assert_eq!(input, is_short.then(|| arguments.to_string()));
        }
    }
}
