//! What `setup` tells the user to do next.

use super::results::{Outcome, SetupResult};

const DRY_RUN: &str = "Nothing was changed, because of `--dry-run`.";
const LAZY: &str = "A server now starts at its first call, not when its client starts. If one must run from \
    the start, to index or to listen, add `--eager` after its `run`.";

pub fn advice(results: &[SetupResult], is_undo: bool) -> String {
    let any = |outcome| results.iter().any(|result| result.outcome == outcome);
    if results.iter().any(SetupResult::is_pending) {
        if any(Outcome::WouldPrefix) { format!("{LAZY} {DRY_RUN}") } else { DRY_RUN.into() }
    } else if any(Outcome::Prefixed) {
        format!(
            "Restart your clients. `chatloop-tools ps` then shows their servers, and `chatloop-tools setup \
             --undo` takes `run` away again. {LAZY}"
        )
    } else if any(Outcome::Restored) || any(Outcome::Uninstalled) {
        "Restart your clients.".into()
    } else if results.is_empty() && !is_undo {
        "No MCP servers were found. If a client has some in another file, name that file.".into()
    } else {
        "Nothing was changed.".into()
    }
}
