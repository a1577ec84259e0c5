//! Reads and edits the settings, and the entries and profiles on disk, which override the built-in ones. Nothing is
//! cached, so an edit needs no reload.

use std::collections::BTreeSet;
use std::path::Path;

use toml_edit::{DocumentMut, Item, Key, Value};

use super::entry::Entry;
use super::profile::{Profile, ProfileName};
use super::settings::{Format, Settings};
use super::text_file::{read_as_saved, read_text};
use super::{assignment, builtin, toml_file};
use crate::fault::{Code, Fault, Result};
use crate::server_id::ServerId;
use crate::state_dir::{self, StateDir};

/// The name of every entry's file, without `.toml`. Editors' hidden files are skipped.
fn stems(names: impl Iterator<Item = String>) -> impl Iterator<Item = String> {
    let names = names.filter(|name| !name.starts_with(['.', '#']));
    names.filter_map(|name| name.strip_suffix(".toml").map(str::to_owned))
}

pub fn ids(state: &StateDir) -> BTreeSet<ServerId> {
    try_ids(state).unwrap_or_else(|| builtin::ids().collect())
}

/// `None` if the entries cannot be listed just now.
pub fn try_ids(state: &StateDir) -> Option<BTreeSet<ServerId>> {
    let stems = stems(state_dir::try_names_in(&state.registry()).ok()?);
    Some(stems.filter_map(|stem| stem.parse().ok()).chain(builtin::ids()).collect())
}

/// An error for each file that looks like an entry, but whose name is not a valid id.
pub fn misnamed(state: &StateDir) -> Vec<Fault> {
    let complain = |stem: String| {
        let hint = format!("Rename it. {}", stem.parse::<ServerId>().err()?.hint);
        let path = state.registry().join(stem + ".toml");
        Some(Code::InvalidConfig.fault(format!("{} is not named for a tool id", path.display()), hint))
    };
    stems(state_dir::names_in(&state.registry())).filter_map(complain).collect()
}

pub fn load(state: &StateDir, id: &ServerId) -> Result<Entry> {
    parse(state, id, &text(state, id)?)
}

pub fn parse(state: &StateDir, id: &ServerId, text: &str) -> Result<Entry> {
    let path = state.entry(id);
    let Some(shipped) = builtin::entry(id) else { return Entry::parse(&path, text) };
    // Parse the user's file alone first, so that an error names a line of that file.
    toml_file::parse::<Entry>(&path, text)?;
    let mut merged: DocumentMut = shipped.parse().expect("a test reads every built-in entry");
    if state.adoption().exists() {
        merged.remove("enabled");
    }
    for (key, item) in document(text).iter() {
        match (merged.get_mut(key).and_then(Item::as_table_like_mut), item.as_table_like()) {
            (Some(shipped), Some(own)) if key == "env" => {
                for (name, value) in own.iter() {
                    shipped.insert(name, value.clone());
                }
            }
            _ => drop(merged.insert(key, item.clone())),
        }
    }
    Entry::parse(&path, &merged.to_string())
}

fn document(text: &str) -> DocumentMut {
    text.parse().expect("it has just been parsed")
}

/// Whether the server is a built-in one that is disabled by default, and not by the user.
pub fn is_disabled_by_default(state: &StateDir, id: &ServerId) -> bool {
    let is_disabled_by_default = |text: String| {
        parse(state, id, &text).is_ok_and(|entry| !entry.enabled) && !document(&text).contains_key("enabled")
    };
    text(state, id).is_ok_and(is_disabled_by_default)
}

/// As [`load`], but fails if the server is disabled.
pub fn load_enabled(state: &StateDir, id: &ServerId) -> Result<Entry> {
    let disabled = || {
        Code::DisabledTool.fault(format!("{id} is disabled"), format!("Run `chatloop-tools enable {id}`."))
    };
    Some(load(state, id)?).filter(|entry| entry.enabled).ok_or_else(disabled)
}

pub fn text(state: &StateDir, id: &ServerId) -> Result<String> {
    let no_overrides = || builtin::entry(id).map(|_| "version = 1\n".to_owned());
    read_text(&state.entry(id), toml_file::MAX_LEN)?.or_else(no_overrides).ok_or_else(|| unknown(state, id))
}

pub fn unknown(state: &StateDir, id: &ServerId) -> Fault {
    let is_near = |known: &ServerId| strsim::damerau_levenshtein(known.as_str(), id.as_str()) <= 2;
    let hint = match ids(state).into_iter().find(is_near) {
        Some(near) => format!("Did you mean `{near}`?"),
        None => "`chatloop-tools status` lists the tools, and `chatloop-tools add` registers one.".into(),
    };
    Code::UnknownTool.fault(format!("there is no tool `{id}`"), hint)
}

/// Sets keys in an entry, and keeps every other byte. A broken entry is left alone.
pub fn set(state: &StateDir, id: &ServerId, keys: &[(&str, Value)]) -> Result<()> {
    let path = state.entry(id);
    let before = text(state, id)?;
    parse(state, id, &before)?;
    let assign =
        |text: String, (key, value): &(&str, Value)| assigned(&path, &text, &[Key::new(*key)], value);
    save(&path, &keys.iter().try_fold(before, assign)?)
}

/// Replaces the whole [`text`] of an entry.
pub fn replace(state: &StateDir, id: &ServerId, text: &str) -> Result<()> {
    save(&state.entry(id), text)
}

/// Sets one dotted key in an entry, if the entry is valid with that, and keeps every other byte. Returns whether
/// the value is a new one. A refused value is `INVALID_ARGUMENT`.
pub fn change(state: &StateDir, id: &ServerId, keys: &[Key], value: &Value) -> Result<bool> {
    let path = state.entry(id);
    let before = text(state, id)?;
    let old: serde_json::Value = toml_file::parse(&path, &before)?;
    let after = assigned(&path, &before, keys, value)?;
    parse(state, id, &after).map_err(|fault| {
        let broken = parse(state, id, &before).err().filter(|broken| broken.message == fault.message);
        broken.unwrap_or_else(|| refusal(&path, keys, &fault))
    })?;
    let is_changed = old != toml_file::parse::<serde_json::Value>(&path, &after)?;
    if is_changed {
        save(&path, &after)?;
    }
    Ok(is_changed)
}

/// The fault of an entry that was not written, without the line that the file does not have.
fn refusal(path: &Path, keys: &[Key], fault: &Fault) -> Fault {
    let key = Vec::from_iter(keys.iter().map(Key::display_repr)).join(".");
    let problem = fault.message.strip_prefix(&*path.to_string_lossy()).unwrap_or(&fault.message);
    let problem = match problem.strip_prefix(", line ").and_then(|rest| rest.split_once(": ")) {
        Some((_, problem)) => problem.to_owned(),
        None => format!("the entry then{problem}"),
    };
    let hint = match fault.hint.as_str() {
        toml_file::CORRECT_LINE => r#"Give another value. A list is written as in '["a", "b"]'."#,
        hint => hint,
    };
    Code::InvalidArgument.fault(format!("`{key}` cannot be set: {problem}"), hint)
}

fn assigned(path: &Path, text: &str, keys: &[Key], value: &Value) -> Result<String> {
    let assigned = assignment::assign(text, keys, value).ok_or_else(|| {
        let message = format!("in {}, that key is a table or lies inside a value", path.display());
        Code::InvalidArgument.fault(message, "Name one key, such as `args` or `env.TOKEN`, or edit the file.")
    })?;
    if assigned.len() > toml_file::MAX_LEN {
        let message = format!("{} would be larger than {} KiB", path.display(), toml_file::MAX_LEN >> 10);
        return Err(Code::InvalidArgument.fault(message, "Give a shorter value."));
    }
    Ok(assigned)
}

/// Replaces a file that was read with [`read_text`], and keeps its byte-order mark.
fn save(path: &Path, text: &str) -> Result<()> {
    let is_marked = read_as_saved(path, toml_file::MAX_LEN)?.is_some_and(|old| old.starts_with('\u{feff}'));
    state_dir::write_atomically(path, &format!("{}{text}", if is_marked { "\u{feff}" } else { "" }))
}

pub fn load_settings(state: &StateDir) -> Result<Settings> {
    toml_file::parse(&state.settings(), &settings_text(state)?)
}

/// Sets `format` in the settings, and keeps every other byte.
pub fn set_format(state: &StateDir, format: Format) -> Result<()> {
    let (path, word) = (state.settings(), <&str>::from(format));
    save(&path, &assigned(&path, &settings_text(state)?, &[Key::new("format")], &word.into())?)
}

fn settings_text(state: &StateDir) -> Result<String> {
    Ok(read_text(&state.settings(), toml_file::MAX_LEN)?.unwrap_or("version = 1\n".into()))
}

pub fn load_profile(state: &StateDir, name: &ProfileName) -> Result<Profile> {
    let path = state.profile(name);
    toml_file::parse(&path, &profile_text(state, name)?)
}

/// Sets a profile's `hide`, and keeps every other byte.
pub fn set_hidden(state: &StateDir, name: &ProfileName, ids: &BTreeSet<ServerId>) -> Result<()> {
    if load_profile(state, name)?.hide == *ids {
        return Ok(());
    }
    let path = state.profile(name);
    let ids = Value::from_iter(ids.iter().map(ServerId::as_str));
    save(&path, &assigned(&path, &profile_text(state, name)?, &[Key::new("hide")], &ids)?)
}

fn profile_text(state: &StateDir, name: &ProfileName) -> Result<String> {
    let path = state.profile(name);
    let own = read_text(&path, toml_file::MAX_LEN)?;
    let missing = || {
        let hint = "Create that file, with a line such as `allow = [\"git__*\"]`.";
        Code::ProfileNotFound.fault(format!("there is no profile {}", path.display()), hint)
    };
    let text = own.as_deref().or_else(|| builtin::profile(name)).ok_or_else(missing)?;
    // An editor that saves the file leaves it empty for a moment, and that must not allow everything.
    if text.lines().map(str::trim).all(|line| line.is_empty() || line.starts_with('#')) {
        let hint = "To allow everything, write `allow = [\"*\"]`.";
        return Err(Code::InvalidConfig.fault(format!("{} is empty", path.display()), hint));
    }
    Ok(text.into())
}

/// The profiles that the user has written.
pub fn profile_names(state: &StateDir) -> impl Iterator<Item = ProfileName> {
    state_dir::names_in(&state.profiles()).filter_map(|name| name.strip_suffix(".toml")?.parse().ok())
}
