//! Says what an entry would run and what that may reach, for a person to approve.

use crate::config::entry::{Entry, Text};
use crate::config::sandbox::Sandbox;
use crate::config::template;
use crate::grants::Network;
use crate::visible;

/// One sentence for each fact. None has a line break or a character that cannot be seen.
pub fn preview(entry: &Entry) -> Vec<String> {
    let origin = entry.from.as_ref();
    let mut lines = Vec::from_iter(
        origin.map(|it| format!("Server: {}", visible::excerpt(&format!("{}@{}", it.name, it.version)))),
    );
    // What the user has put into the entry by hand may be a secret.
    let shown = |written: Option<&String>, value: &Text| match written == Some(&value.0)
        || template::is_reference(&value.0)
    {
        true => quoted(&value.0),
        false => "…".into(),
    };
    let written = origin.map(|origin| origin.written.clone()).unwrap_or_default();
    match &entry.url {
        Some(url) => {
            lines.push(format!("Connects to: {}", shown(written.url.as_ref(), &Text(url.clone()))));
            lines.extend(entry.headers.iter().map(|(name, value)| {
                format!("Sends: {}: {}", quoted(name), shown(written.headers.get(name), value))
            }));
            lines.push("That host sees every call, and no program of its own runs here".into());
        }
        None => {
            let word = |word: &Text| shown(written.args.iter().find(|it| **it == word.0), word);
            let args = String::from_iter(entry.args.iter().map(|arg| format!(" {}", word(arg))));
            lines.push(format!("Runs: {}{args}", quoted(&entry.command)));
            lines.extend(entry.env.iter().map(|(name, value)| {
                format!("With: {}={}", quoted(name), shown(written.env.get(name), value))
            }));
            lines.extend(
                entry
                    .sandbox
                    .as_ref()
                    .map_or(vec!["Reaches: all that you can, with no sandbox".into()], reach),
            );
        }
    }
    lines
}

fn reach(sandbox: &Sandbox) -> Vec<String> {
    let list = |items: Vec<String>, none: &str| if items.is_empty() { none.into() } else { items.join(" ") };
    let paths = |paths: &[String], none| list(paths.iter().map(|path| quoted(path)).collect(), none);
    let hosts = match &sandbox.network {
        Network::All => "every host".into(),
        Network::Hosts(hosts) => {
            list(hosts.iter().map(ToString::to_string).collect(), "none (see --allow-net)")
        }
    };
    vec![
        format!(
            "Reads: {}",
            paths(&[&sandbox.read[..], &sandbox.write].concat(), "none of your files (see --allow-read)")
        ),
        format!(
            "Writes: {}",
            paths(&sandbox.write, "only a HOME and a TMPDIR of its own (see --allow-write)")
        ),
        format!("Hosts: {hosts}"),
        "Its installer has the network, and none of your files or of its secrets".into(),
    ]
}

fn quoted(word: &str) -> String {
    let visible = visible::escape(word).replace('\n', "\\n");
    shlex::try_quote(&visible).expect("a NUL has been escaped").into()
}
