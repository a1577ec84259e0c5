//! What `setup` says to a person, and asks.

use super::results::{Outcome, SetupResult};
use crate::cli::render::{self, Align};
use crate::config::entry::Share;
use crate::visible::one_line;

const LAZY: &str = "A server now starts at its first call, not when its client starts. If one must run from \
    the start, to index or to listen, add `--eager` after its `run`.";

/// Each file, with a line for each of its results.
pub fn listing(results: &[SetupResult]) -> String {
    let mut text = String::new();
    for results in results.chunk_by(|one, other| one.file == other.file) {
        let client = results[0].client.map(|client| format!(" ({client})")).unwrap_or_default();
        text += &format!("{}{client}\n", one_line(&results[0].file));
        let cells: Vec<_> = results
            .iter()
            .map(|result| [label(result), action(result)].map(|cell| one_line(&cell)))
            .collect();
        let rows: Vec<_> = cells.iter().map(|[label, action]| [label.as_str(), action]).collect();
        text.extend(render::table(&rows, [Align::Left; 2]).iter().map(|line| format!("  {line}\n")));
        let notes = results.iter().flat_map(|result| &result.notes);
        text.extend(notes.map(|note| format!("  {}\n", one_line(note))));
        text += "\n";
    }
    text
}

fn label(result: &SetupResult) -> String {
    match (&result.name, &result.project) {
        (Some(name), Some(project)) => format!("{name} in {project}"),
        (Some(name), None) => name.clone(),
        (None, _) => "(the file)".into(),
    }
}

fn action(result: &SetupResult) -> String {
    let action = match (result.outcome, result.share) {
        (Outcome::Prefixed, _) => "now starts through `run`",
        (Outcome::WouldPrefix, _) => "will start through `run`",
        (Outcome::Restored, _) => "has its own command again",
        (Outcome::WouldRestore, _) => "will get its own command back",
        (Outcome::Unchanged, Some(_)) => "already starts through `run`",
        (Outcome::Unchanged, None) => "has its own command",
        (Outcome::Remote, _) => "is remote, and left alone",
        (Outcome::Skipped, _) => "skipped",
        (Outcome::Uninstalled, _) => "has its own servers again, in place of the gateway",
        (Outcome::WouldUninstall, _) => "will get its own servers back, in place of the gateway",
        (Outcome::Failed, _) => "failed",
    };
    let detail =
        match (result.reason.as_ref().or(result.error.as_ref().map(|fault| &fault.message)), result.share) {
            (Some(reason), _) => format!(": {}", reason.trim_end_matches('.')),
            (None, Some(Share::Project)) => ", shared by the windows of a project".into(),
            (None, Some(Share::All)) => ", shared by all windows".into(),
            (None, _) => String::new(),
        };
    action.to_owned() + &detail
}

/// What the user should know or do next, in sentences that each stand alone.
pub fn advice(results: &[SetupResult], is_undo: bool) -> Vec<&'static str> {
    let any = |outcome| results.iter().any(|result| result.outcome == outcome);
    if results.iter().any(SetupResult::is_pending) {
        let lazy = any(Outcome::WouldPrefix).then_some(LAZY);
        lazy.into_iter().chain(["Nothing was changed, because of `--dry-run`."]).collect()
    } else if any(Outcome::Prefixed) {
        vec![
            "Restart your clients. `chatloop-tools ps` then shows their servers, and `chatloop-tools setup \
             --undo` takes `run` away again.",
            LAZY,
        ]
    } else if any(Outcome::Restored) || any(Outcome::Uninstalled) {
        vec!["Restart your clients."]
    } else if results.is_empty() && !is_undo {
        vec!["No MCP servers were found. If a client has some in another file, name that file."]
    } else {
        vec!["Nothing was changed."]
    }
}
