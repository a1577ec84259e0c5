//! The API key for the tunnel service: finds it, stores it, and keeps it out of other processes'
//! environments.

use std::path::{Path, PathBuf};

use reqwest::header::HeaderValue;

use super::entry::Variables;
use super::profile::{self, Profile};
use super::yaml::Reference;
use crate::fault::{Code, Result};
use crate::{home, state_dir};

/// The variable that the user sets. The tunnel's entry copies it to `VARIABLE`, replacing any inherited
/// value.
const USERS_VARIABLE: &str = "CHAT_LOOP_TUNNEL_CONTROL_PLANE_API_KEY";
const VARIABLE: &str = "CONTROL_PLANE_API_KEY";
const ADMIN_VARIABLE: &str = "OPENAI_ADMIN_KEY";
pub const MAX_LEN: usize = 4096;
/// The shortest key that is searched for inside other values. A shorter key could occur there by chance.
const DISTINCT_LEN: usize = 12;

pub fn default_path(variables: &Variables) -> PathBuf {
    home::dir(variables).join(".chat-loop/tunnel/keys/chat-loop.key")
}

/// An API key. The type has no `Debug` and no `Display`, so that the key cannot be logged.
pub struct Key {
    secret: String,
    /// Where the key was found, as a phrase for messages.
    pub source: String,
    /// The file that holds the key, unless it came from a variable.
    pub file: Option<PathBuf>,
}

impl Key {
    pub fn new(text: &str, source: String) -> Result<Self> {
        let secret = text.trim_start_matches('\u{feff}').trim().to_owned();
        if !(1..=MAX_LEN).contains(&secret.len()) || !secret.bytes().all(|byte| byte.is_ascii_graphic()) {
            let hint =
                "A key is one word of letters, digits, `_` and `-`. Copy it again, with nothing around it.";
            return Err(Code::InvalidConfig.fault(format!("what is in {source} is no key"), hint));
        }
        Ok(Self { secret, source, file: None })
    }

    /// Finds the key. `VARIABLE` comes first, as in OpenAI's client, then the profile's `api_key`, and then
    /// the default key file, unless the profile names another file.
    pub fn find(profile: &Profile, variables: &Variables) -> Result<Self> {
        let stored = default_path(variables).to_string_lossy().into_owned();
        let written = profile.api_key.as_deref().map(Reference::of);
        let fallback = (!matches!(written, Some(Reference::File(_)))).then_some(Reference::File(&stored));
        let mut searched = Vec::new();
        for reference in [Some(Reference::Variable(VARIABLE)), written, fallback].into_iter().flatten() {
            let source = match reference {
                Reference::Variable(VARIABLE) => Reference::Variable(USERS_VARIABLE).source(variables),
                other => other.source(variables),
            };
            let file = match reference {
                Reference::Variable(_) => None,
                Reference::File(path) => Some(home::locate(path, variables)),
                Reference::Literal(_) => Some(profile::path(variables)),
            };
            match reference.resolve(variables)? {
                Some(text) => return Ok(Self { file, ..Self::new(&text, source)? }),
                None => searched.push(source),
            }
        }
        searched.dedup();
        let message = format!("the tunnel has no key: there is none in {}", searched.join(" or in "));
        Err(Code::NotLoggedIn.fault(message, "Run `chatloop-tools tunnel auth`."))
    }

    pub fn bearer(&self) -> HeaderValue {
        let mut value = HeaderValue::from_str(&format!("Bearer {}", self.secret)).expect("it is printable");
        value.set_sensitive(true);
        value
    }

    fn is_in(&self, text: &str) -> bool {
        text.trim() == self.secret || self.secret.len() >= DISTINCT_LEN && text.contains(&self.secret)
    }

    /// Removes the key from the environment of a gateway, and so from the servers that the gateway starts.
    pub fn remove_from(&self, profile: &Profile, mut variables: Variables) -> Variables {
        if let Some(Reference::Variable(name)) = profile.api_key.as_deref().map(Reference::of) {
            variables.remove(name);
        }
        let names = [USERS_VARIABLE, VARIABLE, ADMIN_VARIABLE];
        variables.retain(|name, value| !names.contains(&name.as_str()) && !self.is_in(value));
        variables
    }

    pub fn store(&self, path: &Path) -> Result<()> {
        state_dir::write_atomically(path, &format!("{}\n", self.secret))
    }
}

/// Returns the file in which to store a key so that [`Key::find`] reads it. A file outside `~/.chat-loop` may
/// serve other programs too, so it is replaced only with `force`.
pub fn storage(profile: Option<&Profile>, variables: &Variables, force: bool) -> Result<PathBuf> {
    let path = match profile.and_then(|profile| profile.api_key.as_deref()).map(Reference::of) {
        Some(Reference::File(path)) => home::locate(path, variables),
        _ => default_path(variables),
    };
    if path.exists() && !path.starts_with(home::dir(variables).join(".chat-loop")) && !force {
        let message = format!(
            "{} takes its key from {}, which exists already",
            profile::path(variables).display(),
            path.display()
        );
        return Err(Code::InvalidArgument.fault(message, "Add `--force` to replace that file."));
    }
    Ok(path)
}
