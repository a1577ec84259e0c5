//! What `setup` tells the user to do next.

use super::results::{Outcome, SetupResult};

const LAZY: &str = "A server now starts at its first call, not when its client starts. If one must run from \
    the start, to index or to listen, add `--eager` after its `run`.";

/// Sentences that each stand alone.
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
