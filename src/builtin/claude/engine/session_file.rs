//! Finds the file that an outcome names as its `sessionFile`.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use super::host::Host;
use crate::builtin::claude::driver::transcript;
use crate::builtin::claude::session::SessionId;
use crate::builtin::claude::setup::Setup;

/// The conversation's transcript, or a link to it in the host's `sessionDir`. A host looks for sessions in that directory,
/// and writes files of its own beside them. The CLI cannot be told to keep a transcript elsewhere.
pub fn find(
    setup: &Setup,
    session: SessionId,
    session_dir: Option<&Path>,
    host: &mut Host,
) -> Option<PathBuf> {
    let transcript = transcript::find(setup, session)?;
    let Some(folder) = session_dir else { return Some(transcript) };
    let link = folder.join(format!("{session}.jsonl"));
    match make_link(&transcript, folder, &link) {
        Err(error) if error.kind() != ErrorKind::AlreadyExists || !link.is_file() => {
            host.warn(&format!("the session cannot be linked as {}: {error}", link.display()));
            Some(transcript)
        }
        _ => Some(link),
    }
}

fn make_link(transcript: &Path, folder: &Path, link: &Path) -> io::Result<()> {
    std::fs::create_dir_all(folder)?;
    std::os::unix::fs::symlink(std::path::absolute(transcript)?, link)
}
