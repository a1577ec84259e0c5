//! An executable that is held open, so that it can still be run after an upgrade has replaced or deleted it.
//!
//! Linux runs an open file. Elsewhere the file is copied into the state directory, but only once it has lost its name.

use std::fs::{self, File, Permissions};
use std::io::{self, Seek};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use crate::state_dir::{self, StateDir};

pub struct ProgramFile {
    pub path: PathBuf,
    file: Option<File>,
}

impl ProgramFile {
    pub fn open(path: PathBuf) -> Self {
        Self { file: File::open(&path).ok(), path }
    }

    /// A path by which this process and its children run the file. `build` names the folder of a copy.
    pub fn runnable(&self, build: &str) -> io::Result<PathBuf> {
        let Some(file) = &self.file else { return Ok(self.path.clone()) };
        if let Some(path) = super::path_of_open(file) {
            return Ok(path);
        }
        let identity = |file: fs::Metadata| (file.dev(), file.ino());
        if self.path.metadata().ok().map(identity) == Some(identity(file.metadata()?)) {
            return Ok(self.path.clone());
        }
        let builds = StateDir::open().map_err(|fault| io::Error::other(fault.message))?.programs();
        let copy = builds.join(build).join(self.path.file_name().unwrap_or_default());
        if !copy.exists() {
            // A process of another build that still needs its copy makes a new one.
            for other in state_dir::names_in(&builds).filter(|other| other != build) {
                let _ = fs::remove_dir_all(builds.join(other));
            }
            write_copy(file, &copy)?;
        }
        Ok(copy)
    }
}

/// The copy gets its name only once it is whole, since other processes of the build share it.
fn write_copy(mut original: &File, path: &Path) -> io::Result<()> {
    let folder = path.parent().expect("it is in the folder of its build");
    state_dir::create_private(folder).map_err(|fault| io::Error::other(fault.message))?;
    let mut copy = tempfile::NamedTempFile::new_in(folder)?;
    original.rewind()?;
    io::copy(&mut original, &mut copy)?;
    copy.as_file().set_permissions(Permissions::from_mode(0o700))?;
    Ok(copy.into_temp_path().persist(path)?)
}
