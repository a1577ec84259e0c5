//! Reads or creates the file that holds the bearer token.

use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use crate::config::text_file::read_text;
use crate::fault::{Code, Fault, Result};
use crate::random;
use crate::state_dir;

const TOKEN_LEN: std::ops::RangeInclusive<usize> = 16..=4096;

/// Reads the token in `path`. If there is no such file, first creates it with a random token.
pub fn read_or_make(path: &Path) -> Result<String> {
    if !path.exists() {
        let folder = path.parent().expect("the path is absolute");
        state_dir::create_private(folder)?;
        let mut file =
            tempfile::NamedTempFile::new_in(folder).map_err(|error| Fault::io("write", path, error))?;
        let written = writeln!(file, "{}", random::token()).and_then(|()| file.as_file().sync_all());
        written.map_err(|error| Fault::io("write", path, error))?;
        // If two gateways start at once, both read the token that was written first.
        let _ = file.persist_noclobber(path);
    }
    let unfit = |why: &str, fix: &str| Code::InvalidConfig.fault(format!("{} {why}", path.display()), fix);
    if path.metadata().map_err(|error| Fault::io("read", path, error))?.mode() & 0o077 != 0 {
        return Err(unfit("is open to other users", "Run `chmod 600` on it."));
    }
    let token = read_text(path, *TOKEN_LEN.end())?.unwrap_or_default().trim().to_owned();
    if !TOKEN_LEN.contains(&token.len()) || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err(unfit(
            "holds no token of 16 or more ASCII characters",
            "Delete it, and a new one is made.",
        ));
    }
    Ok(token)
}
