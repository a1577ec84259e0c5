//! Reads the CLI's own record of a conversation. This program never writes to it.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};

use super::message::Message;
use crate::builtin::claude::session::SessionId;
use crate::builtin::claude::setup::Setup;
use crate::builtin::javascript;
use crate::state_dir::names_in;

pub enum Row {
    User(Message),
    Assistant(Message),
    /// The cost of the conversation so far, in US dollars. The CLI writes this row when a process ends.
    Cost(f64),
}

/// Finds a conversation's transcript. The CLI files it under the directory of the first turn, and writes it
/// only once there has been a turn.
pub fn find(setup: &Setup, session: SessionId) -> Option<PathBuf> {
    let projects = setup.cli_folder()?.join("projects");
    let mut candidates =
        names_in(&projects).map(|project| projects.join(format!("{project}/{session}.jsonl")));
    candidates.find(|path| path.is_file())
}

/// The rows of the conversation itself, without broken rows and the CLI's own bookkeeping.
pub fn rows(path: &Path) -> io::Result<impl Iterator<Item = Row> + use<>> {
    let lines = BufReader::new(File::open(path)?).split(b'\n').map_while(Result::ok);
    Ok(lines.filter_map(|line| {
        let row = javascript::parse(&line).ok()?;
        let asides = ["isSidechain", "isMeta", "isCompactSummary", "isApiErrorMessage"];
        match row["type"].as_str()? {
            _ if asides.iter().any(|aside| row[aside] == true) => None,
            "user" => Some(Row::User(Message::read(&row["message"]))),
            "assistant" => Some(Row::Assistant(Message::read(&row["message"]))),
            "cost-state" => row["totalCostUSD"].as_f64().map(Row::Cost),
            _ => None,
        }
    }))
}
