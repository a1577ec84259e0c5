//! The state file of an instance of `serve`, in nx-ce's location and format. A file that is left after a
//! crash names the conversation to resume.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::builtin::claude::session::SessionId;
use crate::builtin::javascript;
use crate::config::text_file::read_text;
use crate::fault::{Code, Fault, Result};
use crate::mcp::json;
use crate::stderr::log;
use crate::{lock, state_dir};

const VERSION: u64 = 1;
const MAX_LEN: usize = 1 << 20;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct State {
    name: String,
    pid: u32,
    started_at: String,
    session_id: Option<SessionId>,
    model: String,
    version: u64,
}

/// The exclusive use of an instance's name, for as long as this process lives.
pub struct Instance {
    path: PathBuf,
    state: State,
    _lock: File,
}

fn folder(name: &str) -> Result<PathBuf> {
    let no_home = || Code::InvalidArgument.fault("there is no home directory", "Set HOME.");
    Ok(std::env::home_dir().ok_or_else(no_home)?.join(".nx-ce").join(name))
}

/// nx-ce replaces each UTF-16 unit, so an emoji becomes two underscores.
fn file_name(name: &str) -> String {
    let kept =
        |unit| u8::try_from(unit).ok().filter(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(byte));
    name.encode_utf16().map(|unit| char::from(kept(unit).unwrap_or(b'_'))).chain(".json".chars()).collect()
}

/// Reads a state file. Returns `None` if the file is missing, and with a warning if it is broken.
fn read(path: &Path) -> Option<Value> {
    let ignore = |why: String| log(format!("warning: {why}, and is ignored"));
    let text = read_text(path, MAX_LEN).map_err(|fault| ignore(fault.message)).ok()??;
    let state = javascript::parse(text.as_bytes()).and_then(serde_json::from_value::<Map<_, _>>);
    state.map(Value::Object).map_err(|error| ignore(format!("{} is broken ({error})", path.display()))).ok()
}

impl Instance {
    pub fn claim(name: &str, model: Option<&str>) -> Result<Self> {
        let instances = folder("instances")?;
        state_dir::create_private(&instances)?;
        let path = instances.join(file_name(name));
        let lock = lock::try_file(&folder("locks")?.join(file_name(name)).with_extension("lock"))?;
        let previous = read(&path).unwrap_or_default();
        let Some(lock) = lock else {
            let message = format!("the instance `{name}` is already being served (pid {})", previous["pid"]);
            return Err(Code::Busy.fault(message, "End that process, or give another `--name`."));
        };
        if previous["version"].as_u64().is_some_and(|version| version > VERSION) {
            let message = format!("{} was written by a later version", path.display());
            return Err(Code::IncompatibleVersion.fault(message, "Use that version, or delete the file."));
        }
        let state = State {
            name: name.into(),
            pid: std::process::id(),
            started_at: humantime::format_rfc3339_millis(SystemTime::now()).to_string(),
            session_id: previous["sessionId"].as_str().and_then(|id| id.parse().ok()),
            model: model.unwrap_or("default").into(),
            version: VERSION,
        };
        let instance = Self { path, state, _lock: lock };
        instance.save().map(|()| instance)
    }

    /// The instance's conversation; `None` before the first prompt.
    pub fn session(&self) -> Option<SessionId> {
        self.state.session_id
    }

    pub fn record(&mut self, session: SessionId) -> Result<()> {
        if self.state.session_id.replace(session).is_none() { self.save() } else { Ok(()) }
    }

    /// Writes the file atomically but does not sync it: a sync would take longer than all else that this
    /// program adds to a first prompt. The file must survive a crash of this process, not of the machine.
    fn save(&self) -> Result<()> {
        let draft = self.path.with_extension("draft");
        let saved =
            fs::write(&draft, json::text(&self.state) + "\n").and_then(|()| fs::rename(&draft, &self.path));
        saved.map_err(|error| Fault::io("write", &self.path, error))
    }

    pub fn remove(self) -> Result<()> {
        state_dir::remove(&self.path)
    }
}

/// The command `status`. Like nx-ce, it prints nothing for a name that has no state.
pub fn print(name: Option<&str>) -> Result<()> {
    let folder = folder("instances")?;
    let status = match name {
        Some(name) => read(&folder.join(file_name(name))),
        None => {
            let mut files: Vec<_> = state_dir::names_in(&folder).collect();
            files.sort();
            let listed = |file: &String| {
                Some(json!({"name": file.strip_suffix(".json")?, "state": read(&folder.join(file))}))
            };
            Some(files.iter().filter_map(listed).collect())
        }
    };
    match status {
        Some(status) => {
            let _ = writeln!(io::stdout(), "{status}");
        }
        None => log(format!("No instance of that name has a state in {}.", folder.display())),
    }
    Ok(())
}
