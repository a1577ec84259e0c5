//! Opens the page in the user's browser. Other users can read a browser's arguments, so it is given a private file
//! that leads on to the address with the token.

use std::io::{self, Write};

use tempfile::NamedTempFile;

use crate::cli::render;
use crate::state_dir::StateDir;

/// `url` has no character that HTML treats specially. Dropping the file deletes it.
pub fn open(state: &StateDir, url: &str) -> Option<NamedTempFile> {
    let open = || -> io::Result<_> {
        let mut file = tempfile::Builder::new().prefix("ui-").suffix(".html").tempfile_in(state.path())?;
        writeln!(
            file,
            r#"<!doctype html><meta http-equiv="refresh" content="0;url={url}"><title>Opening</title>"#
        )?;
        open::that_detached(file.path()).map(|()| file)
    };
    open().inspect_err(|_| render::print_note("No browser could be opened. Open the address in one.")).ok()
}
