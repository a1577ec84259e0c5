//! What a user is asked for an input, and the values that the input has once the answers are in.

use super::server_json::Input;
use super::value::Value;
use crate::config::origin::Answers;
use crate::config::template;
use crate::fault::{Code, Result};
use crate::secrets::{self, parts};
use crate::visible;

#[derive(Clone, Copy, PartialEq)]
pub enum Place {
    Argument,
    Variable,
    Header,
    Url,
}

pub struct Question<'a> {
    /// What `--set` calls it.
    pub key: &'a str,
    pub is_required: bool,
    /// The environment variable, header or flag that the answer goes into.
    pub target: &'a str,
    pub is_secret: bool,
    is_repeated: bool,
    place: Place,
    input: &'a Input,
}

/// One question for an input that is the user's to give, and else one for each variable in its value.
pub fn questions(input: &Input, place: Place) -> Vec<Question<'_>> {
    let ask = |key, asked| {
        let asked: &Input = asked;
        let is_plain =
            asked.default.is_none() && asked.choices.is_empty() && matches!(&*asked.format, "" | "string");
        // Publishers forget `isSecret`.
        let is_secret = input.is_secret || asked.is_secret || is_plain && secrets::ends_as_secret(key);
        // A secret's default is a placeholder, such as YOUR_KEY.
        let is_required = (input.is_required || asked.is_required) && (is_secret || asked.default.is_none());
        Question {
            key,
            is_required,
            target: &input.name,
            is_secret,
            is_repeated: input.is_repeated,
            place,
            input: asked,
        }
    };
    let Some(value) = &input.value else { return vec![ask(key_of(input), input)] };
    let is_open = |(name, variable): &(&String, &Input)| {
        variable.value.is_none() && value.0.contains(&format!("{{{name}}}"))
    };
    input.variables.iter().filter(is_open).map(|(name, variable)| ask(name, variable)).collect()
}

fn key_of(input: &Input) -> &str {
    [&input.name, &input.value_hint].into_iter().find(|key| !key.is_empty()).map_or("argument", |key| key)
}

/// The parts of each value of `input`. There is no value if an answer is missing, and several if the input is repeated.
pub fn values(input: &Input, answers: &Answers) -> Vec<Vec<Value>> {
    let answered = |key: &str, input: &Input| match (&input.value, answers.get(key)) {
        (None, Some(given)) => given.iter().map(|written| Value::of_written(written)).collect(),
        (fixed, _) => {
            Vec::from_iter(fixed.iter().chain(&input.default).take(1).map(|it| Value::Text(it.0.clone())))
        }
    };
    let Some(fixed) = &input.value else {
        return answered(key_of(input), input).into_iter().map(|value| vec![value]).collect();
    };
    let mut values = vec![Vec::new()];
    for piece in fixed.0.split_inclusive('}') {
        let variable = piece.strip_suffix('}').and_then(|open| open.rsplit_once('{'));
        let (text, choices) =
            match variable.and_then(|(text, name)| Some((text, name, input.variables.get(name)?))) {
                Some((text, name, variable)) => (text, answered(name, variable)),
                None => ("", vec![Value::Text(piece.into())]),
            };
        // The nth value takes the nth answer of each variable, or its last.
        let count = if choices.is_empty() || values.is_empty() { 0 } else { values.len().max(choices.len()) };
        values.resize(count, values.last().cloned().unwrap_or_default());
        for (n, parts) in values.iter_mut().enumerate() {
            parts.extend([Value::Text(text.into()), choices[n.min(choices.len() - 1)].clone()]);
        }
    }
    values
}

impl Question<'_> {
    /// The key with what the publisher says of it.
    pub fn label(&self) -> String {
        let choices = Vec::from_iter(self.input.choices.iter().map(|choice| &*choice.0)).join("|");
        let about = Vec::from_iter(
            [&self.input.description, &choices].into_iter().filter(|it| !it.is_empty()).cloned(),
        );
        let key = visible::excerpt(self.key);
        if about.is_empty() { key } else { format!("{key} ({})", visible::excerpt(&about.join("; "))) }
    }

    /// Whether its name alone may be an answer. Nothing in a `server.json` tells a bare flag from one with a value.
    pub fn may_be_bare(&self) -> bool {
        self.input.kind == "named" && !self.is_secret
    }

    pub fn is_path(&self) -> bool {
        self.input.format == "filepath"
    }

    /// Whether `answer` belongs in the secret store.
    pub fn is_to_store(&self, answer: &Value) -> bool {
        matches!(answer, Value::Text(text) if !text.is_empty() && (self.is_secret || parts::has_password(text)))
    }

    /// Publishers leave the word `Bearer` to the user, who pastes the token alone.
    pub fn complete(&self, answer: Value) -> Value {
        let is_whole_header = self.place == Place::Header && self.key == self.target;
        match answer {
            Value::Text(token)
                if is_whole_header
                    && self.key.eq_ignore_ascii_case("authorization")
                    && !token.contains(' ') =>
            {
                Value::Text(format!("Bearer {token}"))
            }
            answer => answer,
        }
    }

    /// Refuses answers that the input does not take. They may be secret, so none is quoted.
    pub fn check(&self, answers: &[Value]) -> Result<()> {
        let refuse =
            |why: &str, hint: &str| Err(Code::InvalidArgument.fault(format!("{} {why}", self.label()), hint));
        if answers.len() > 1 && !self.is_repeated {
            return refuse("is given more than once", "Give it once.");
        }
        for answer in answers {
            let is_hidden =
                self.is_secret || self.is_to_store(answer) || template::needs_trust(&answer.written());
            if self.place == Place::Argument && is_hidden {
                let hint = "Give it through one of the server's environment variables. If it has none, add the \
                    server by its command, and see `expand_args`.";
                return refuse(
                    "would put a secret among the arguments, which every user of this machine can read",
                    hint,
                );
            }
            let Value::Text(text) = answer else { continue };
            let choices = &self.input.choices;
            let (fits, hint) = match &*self.input.format {
                _ if !choices.is_empty() => {
                    (choices.iter().any(|it| it.0 == *text), "Give one of those words.")
                }
                "number" => (text.parse::<f64>().is_ok(), "Give a number."),
                "boolean" => (text.parse::<bool>().is_ok(), "Give `true` or `false`."),
                _ => (true, "Give a value."),
            };
            let fits = if text.is_empty() { self.may_be_bare() || !self.is_required } else { fits };
            if !fits {
                return refuse("does not take that value", hint);
            }
        }
        Ok(())
    }
}
