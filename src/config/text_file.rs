//! Reads a text file that a person may have edited.

use std::io::Read;
use std::path::Path;

use crate::fault::{Code, Fault, Result};

/// The text of a file that a person may have edited; `None` if there is no such file.
pub fn read_text(path: &Path, max_len: usize) -> Result<Option<String>> {
    let unmarked = |text: String| text.strip_prefix('\u{feff}').map(str::to_owned).unwrap_or(text);
    Ok(read_as_saved(path, max_len)?.map(unmarked))
}

/// As [`read_text`], with the byte-order mark if there is one.
pub fn read_as_saved(path: &Path, max_len: usize) -> Result<Option<String>> {
    let invalid = |why: String, fix| Code::InvalidConfig.fault(format!("{} {why}", path.display()), fix);
    match path.metadata() {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => return Ok(None),
        // Opening a named pipe would wait for a writer.
        Ok(metadata) if !metadata.is_file() => return Err(invalid("is no file".into(), "Move it away.")),
        _ => {}
    }
    let mut bytes = Vec::new();
    let read =
        std::fs::File::open(path).and_then(|file| file.take(max_len as u64 + 1).read_to_end(&mut bytes));
    if read.map_err(|error| Fault::io("read", path, error))? > max_len {
        return Err(invalid(
            format!("is larger than {} KiB", max_len >> 10),
            "Check that it is the right file.",
        ));
    }
    String::from_utf8(bytes).map(Some).map_err(|_| invalid("is not UTF-8".into(), "Save it as UTF-8."))
}
