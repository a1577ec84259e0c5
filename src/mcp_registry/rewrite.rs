//! Puts what a `server.json` gives into an entry. Whatever the user has written there stays.

use std::collections::BTreeMap;

use toml_edit::{Array, DocumentMut, Item, table, value};
use url::Url;

use crate::config::entry::Entry;
use crate::config::origin::{Launch, Origin};
use crate::fault::{Code, Result};
use crate::package_runner::Invocation;

/// Writes `[from]`, and each variable and header that is still as `old` has it.
pub fn record(document: &mut DocumentMut, old: &Launch, new: &Origin) {
    merge(document, "env", &old.env, &new.written.env);
    merge(document, "headers", &old.headers, &new.written.headers);
    document.remove("from");
    let mut from = toml_edit::ser::to_document(new).expect("it is a table").as_table().clone();
    from.set_position(Some(isize::MAX));
    document["from"] = from.into();
}

fn merge(
    document: &mut DocumentMut,
    key: &str,
    old: &BTreeMap<String, String>,
    new: &BTreeMap<String, String>,
) {
    for name in old.keys().chain(new.keys()).filter(|&name| old.get(name) != new.get(name)) {
        let members =
            document.entry(key).or_insert_with(table).as_table_like_mut().expect("the entry is valid");
        if members.get(name).map(Item::as_str) == old.get(name).map(|old| Some(old.as_str())) {
            match new.get(name) {
                Some(text) => replace(members.entry(name).or_insert(Item::None), text.into()),
                None => drop(members.remove(name)),
            }
        }
    }
}

/// Keeps the comment after a value.
fn replace(item: &mut Item, mut new: toml_edit::Value) {
    if let Some(old) = item.as_value() {
        *new.decor_mut() = old.decor().clone();
    }
    *item = value(new);
}

/// `text`, which is that of `entry`, moved from what `old` has made to what `new` makes.
pub fn updated(text: &str, entry: &Entry, old: &Launch, new: &Origin) -> Result<String> {
    let mut document: DocumentMut = text.parse().expect("the entry is valid");
    if old.args != new.written.args {
        replace(&mut document["args"], Array::from_iter(arguments(entry, old, &new.written)?).into());
    }
    if let Some((before, after)) = old.url.as_ref().zip(new.written.url.as_ref())
        && entry.url == old.url
    {
        let origin = |url| Url::parse(url).map(|url| url.origin()).ok();
        if before != after && origin(before).is_none_or(|it| Some(it) != origin(after)) {
            let hint =
                "Your credentials would go there. If you trust it, `remove` the tool and add it again.";
            return Err(Code::InvalidArgument.fault("the new version is at another host", hint));
        }
        replace(&mut document["url"], after.into());
    }
    record(&mut document, old, new);
    Ok(document.to_string())
}

/// Arguments that the user has appended stay. After any other edit, only the package's version changes.
fn arguments(entry: &Entry, old: &Launch, new: &Launch) -> Result<Vec<String>> {
    if entry.expand_args && new.args.iter().any(|word| word.contains("${")) {
        let message = "the new version has `${` in an argument, which `expand_args` would resolve";
        return Err(Code::InvalidArgument.fault(message, "Remove `expand_args` from the entry."));
    }
    let mut current = Vec::from_iter(entry.args.iter().map(|word| word.0.clone()));
    if let Some(appended) = current.strip_prefix(&old.args[..]) {
        return Ok([&new.args, appended].concat());
    }
    let package = |launch: &Launch| {
        Invocation::of(&[std::slice::from_ref(&entry.command), &launch.args].concat())?.packages.pop()
    };
    let (word, newer) = current
        .iter_mut()
        .find(|word| package(old).as_ref() == Some(word))
        .zip(package(new))
        .ok_or_else(|| {
            let hint =
                "Put the package back as `from.written.args` has it, or `remove` the tool and add it again.";
            Code::InvalidArgument.fault("the entry no longer runs the package that was installed", hint)
        })?;
    *word = newer;
    Ok(current)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn origin(written: &str) -> Origin {
        toml_edit::de::from_str(&format!("name = 'a/b'\nversion = '1'\nkind = 'npm'\n[written]\n{written}"))
            .unwrap()
    }

    /// The entry's text before its `[from]`.
    fn update(text: &str, old: &str, new: &str) -> Result<String> {
        let entry = Entry::parse("e".as_ref(), text).unwrap();
        let text = updated(text, &entry, &origin(old).written, &origin(new))?;
        assert!(Entry::parse("e".as_ref(), &text).unwrap().from == Some(origin(new)));
        Ok(text.split("\n[from]").next().unwrap().replace('"', "'"))
    }

    #[test]
    fn edits_and_comments_outlive_an_update() {
        let old = "args = ['p@1', 'a']\nenv = {KEPT = '1', EDITED = '1', GONE = '1', DELETED = '1'}";
        let new = "args = ['p@2', 'b']\nenv = {KEPT = '2', EDITED = '2', NEW = '2', DELETED = '2'}";
        let entry =
            |args, env| format!("# mine\ncommand = 'npx'\nargs = [{args}] # why\n[env]\nEDITED = 'x'\n{env}");
        for (before, after) in [("'p@1', 'a', 'mine'", "'p@2', 'b', 'mine'"), ("'-q', 'p@1'", "'-q', 'p@2'")]
        {
            let text = update(&entry(before, "KEPT = '1' # so\nGONE = '1'\n"), old, new).unwrap();
            assert_eq!(text, entry(after, "KEPT = '2' # so\nNEW = '2'\n"));
        }
        assert!(update(&entry("'other@1'", ""), old, new).is_err());
    }

    #[test]
    fn an_update_sends_credentials_to_no_other_host_and_expands_no_publishers_text() {
        let old = "url = 'https://example.org/1'\n";
        assert_eq!(
            update(old, old, "url = 'https://example.org/2'").unwrap(),
            "url = 'https://example.org/2'\n"
        );
        for new in ["url = 'https://example.com/1'", "url = 'http://example.org/1'"] {
            assert!(update(old, old, new).is_err());
        }
        let expanding = "command = 'npx'\nargs = ['p@1']\nexpand_args = true\n";
        assert!(update(expanding, "args = ['p@1']", "args = ['p@2', '${cmd:true}']").is_err());
    }
}
