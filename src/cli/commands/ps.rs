//! `ps`: prints the table of servers once.

use std::io::{self, Write};

use crate::audit::traffic::Traffic;
use crate::cli::render;
use crate::cli::server_table::{self, ALIGNMENTS};
use crate::fault::Result;
use crate::state_dir::StateDir;
use crate::visible;

pub async fn run(state: &StateDir) -> Result<()> {
    let rows = server_table::rows(state, &mut Traffic::new(state)).await?;
    let notes = rows.iter().filter_map(|row| Some(format!("\n{}", visible::escape(row.note.as_ref()?))));
    for line in render::table(&server_table::with_headings(&rows), ALIGNMENTS).into_iter().chain(notes) {
        let _ = writeln!(io::stdout(), "{line}");
    }
    Ok(())
}
