//! `--set` and `--store`, which `add --from` and `update` share: gathers a server's inputs, and stores the secret ones.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::prompt;
use crate::config::caller::Caller;
use crate::config::origin::Answers;
use crate::fault::{Code, Fault, Result};
use crate::mcp_registry::{Question, Value};
use crate::secret_store::{self, SecretName, StoreKind};
use crate::server_id::ServerId;
use crate::state_dir::StateDir;
use crate::{home, visible};

#[derive(clap::Args)]
pub struct InputFlags {
    /// An input of the server. KEY alone is a bare flag, or else is asked for or read from standard input
    #[arg(long, value_name = "KEY[=VALUE]", allow_hyphen_values = true)]
    set: Vec<String>,
    /// Where secret inputs are kept [default: keyring]
    #[arg(long)]
    store: Option<StoreKind>,
}

pub struct Gathered {
    /// They name the secrets, which are not stored yet.
    pub answers: Answers,
    secrets: BTreeMap<SecretName, String>,
    store: Option<StoreKind>,
}

impl InputFlags {
    /// Takes each answer from `--set`, or from `earlier`, or asks for it if it is required. Nobody is asked for the
    /// variables and headers in `own`, which the user sets by hand.
    pub fn gather(
        &self,
        state: &StateDir,
        id: &ServerId,
        questions: &[Question],
        earlier: &Answers,
        own: &BTreeSet<&str>,
    ) -> Result<Gathered> {
        let mut given = self.given(questions)?;
        let mut missing = Vec::new();
        for question in questions {
            if !given.contains_key(question.key) {
                if let Some(written) = earlier.get(question.key) {
                    given.insert(question.key, written.iter().map(|it| Value::of_written(it)).collect());
                } else if question.is_required && !own.contains(question.target) {
                    // Nobody is asked for a secret that would then be refused.
                    question.check(&[Value::given("${ANY}")])?;
                    match prompt::can_ask() {
                        true => drop(given.insert(question.key, vec![ask(question, question.is_secret)?])),
                        false => missing.push(question.label()),
                    }
                }
            }
            question.check(given.get(question.key).map_or(&[], |answers| answers))?;
        }
        if !missing.is_empty() {
            let hint = "Give each with `--set KEY=VALUE`, or run this in a terminal to be asked.";
            return Err(
                Code::InvalidArgument.fault(format!("the server needs {}", missing.join(", and ")), hint)
            );
        }

        let mut gathered = Gathered { answers: Answers::new(), secrets: BTreeMap::new(), store: self.store };
        let mut taken = BTreeSet::from_iter(secret_store::list(state)?.into_keys());
        for (key, answers) in given {
            for mut answer in answers {
                if questions.iter().any(|question| question.key == key && question.is_to_store(&answer)) {
                    let name = SecretName::free(&format!("{id}.{key}"), &taken);
                    gathered.secrets.insert(name.clone(), answer.as_str().into());
                    answer = Value::Template(format!("${{secret:{name}}}"));
                    taken.insert(name);
                }
                gathered.answers.entry(key.into()).or_default().push(answer.written());
            }
        }
        Ok(gathered)
    }

    fn given<'a>(&self, questions: &[Question<'a>]) -> Result<BTreeMap<&'a str, Vec<Value>>> {
        let mut given = BTreeMap::<_, Vec<_>>::new();
        for pair in &self.set {
            let (key, text) =
                pair.split_once('=').map_or((pair.as_str(), None), |(key, text)| (key, Some(text)));
            let undashed = || questions.iter().find(|it| it.key.trim_start_matches('-') == key);
            let question = questions.iter().find(|it| it.key == key).or_else(undashed);
            let question = question.ok_or_else(|| unknown(text.map(|_| key), questions))?;
            let answer = match text {
                Some(text) => finished(question, Value::given(text)),
                None if question.may_be_bare() => Value::Text(String::new()),
                None => ask(question, true)?,
            };
            given.entry(question.key).or_default().push(answer);
        }
        Ok(given)
    }
}

fn ask(question: &Question, is_hidden: bool) -> Result<Value> {
    let answer =
        if is_hidden { prompt::hidden(&question.label())? } else { prompt::line(&(question.label() + ":")) };
    let none =
        || Code::InvalidArgument.fault(format!("no value was given for {}", question.label()), "Give one.");
    Ok(finished(question, Value::Text(answer.ok_or_else(none)?)))
}

/// A path starts from this directory or from HOME, and the server has neither.
fn finished(question: &Question, answer: Value) -> Value {
    let answer = question.complete(answer);
    let path = match &answer {
        Value::Text(path) if question.is_path() => Path::new(path),
        _ => return answer,
    };
    // Any other word may be no path at all, as `:memory:` is.
    let located = match path.starts_with("~") {
        true => Some(home::locate(answer.as_str(), &Caller::this_process().env)),
        false => std::path::absolute(path).ok().filter(|_| path.starts_with(".") || path.exists()),
    };
    located.map_or(answer, |path| Value::Text(path.to_string_lossy().into()))
}

/// A word with no `=` may be a secret that lacks its key, so it is not quoted.
fn unknown(key: Option<&str>, questions: &[Question]) -> Fault {
    let keys = BTreeSet::from_iter(questions.iter().map(|question| visible::excerpt(question.key)));
    let hint = match keys.is_empty() {
        true => "It has none. `--env` and `--header` set anything else.".into(),
        false => format!("Its inputs are: {}.", Vec::from_iter(keys).join(", ")),
    };
    let key = key.map_or("of that name".into(), |key| format!("`{key}`"));
    Code::InvalidArgument.fault(format!("the server has no input {key}"), hint)
}

impl Gathered {
    /// A line that names the inputs which have no answer; `None` if there are none.
    pub fn left_open(&self, questions: &[Question]) -> Option<String> {
        let open =
            Vec::from_iter(questions.iter().map(|it| it.key).filter(|key| !self.answers.contains_key(*key)));
        (!open.is_empty())
            .then(|| format!("Optional inputs (see --set): {}", visible::excerpt(&open.join(" "))))
    }

    /// Stores the secrets while `work` runs, and keeps those that the entry of `id` names afterwards.
    pub async fn storing<T>(
        &self,
        state: &StateDir,
        id: &ServerId,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let env = Caller::this_process().env;
        let outcome = async {
            self.store(state, &env).await?;
            work.await
        }
        .await;
        let users = LazyCell::new(|| secret_store::users(state));
        let is_used = |name: &SecretName| users.get(name.as_str()).is_some_and(|ids| ids.contains(id));
        for name in self.secrets.keys().filter(|name| !is_used(name)) {
            let _ = secret_store::remove(state, name, &env).await;
        }
        outcome
    }

    async fn store(&self, state: &StateDir, env: &BTreeMap<String, String>) -> Result<()> {
        let mut kind = self.store.unwrap_or(StoreKind::Keyring);
        for (name, value) in &self.secrets {
            if let Err(fault) = secret_store::set(state, name, value, kind, env).await {
                let offer = format!("{}. Use a file that only you can read?", fault.message);
                if !(fault.code == Code::KeyringUnavailable
                    && self.store.is_none()
                    && prompt::can_ask()
                    && prompt::confirm(&offer, false))
                {
                    return Err(fault);
                }
                kind = StoreKind::File;
                secret_store::set(state, name, value, kind, env).await?;
            }
        }
        Ok(())
    }
}
