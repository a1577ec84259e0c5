//! The paths in the state directory. Only this module knows the layout above a server's own folder.

use std::fs::{self, DirBuilder, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, FileTypeExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use crate::fault::{Code, Fault, Result};
use crate::server_id::ServerId;

pub const VARIABLE: &str = "CHAT_LOOP_LOCAL_TOOLS_STATE_DIR";

#[derive(Clone, Debug)]
pub struct StateDir(PathBuf);

impl StateDir {
    /// Finds the directory, creates it if need be, and refuses one that others could write to.
    pub fn open() -> Result<Self> {
        let chosen = std::env::var_os(VARIABLE).filter(|path| !path.is_empty()).map(PathBuf::from);
        let path = chosen.or_else(|| Some(std::env::home_dir()?.join(".chat-loop/local-tools")));
        let path = path.ok_or_else(|| {
            Code::InvalidArgument.fault("there is no home directory", format!("Set HOME or {VARIABLE}."))
        })?;
        Self::at(&path)
    }

    /// As [`Self::open`], for the directory at `path`.
    pub fn at(path: &Path) -> Result<Self> {
        create_private(path)?;
        let unreadable = |error| Fault::io("read", path, error);
        let state = Self(fs::canonicalize(path).map_err(unreadable)?);
        let metadata = fs::metadata(&state.0).map_err(unreadable)?;
        let insecure = |why, fix| Err(Code::InsecureStateDir.fault(format!("{} {why}", path.display()), fix));
        if metadata.uid() != rustix::process::geteuid().as_raw() {
            return insecure(
                "belongs to another user",
                format!("Set {VARIABLE} to a directory of your own."),
            );
        }
        if metadata.mode() & 0o022 != 0 {
            return insecure("can be written by other users", "Run `chmod 700` on it.".into());
        }
        state.restore_socket_mode();
        // A full or read-only disk must not keep `status` and `stop` from working. Whoever writes hears of it.
        match state.lay_out() {
            Err(fault) if state.catalog_folders().iter().any(|it| it.exists() && !it.is_dir()) => Err(fault),
            _ => Ok(state),
        }
    }

    fn lay_out(&self) -> Result<()> {
        // This program creates these folders first, so state files without them come from the npm package.
        let has_traces = [self.lock(), self.events(), self.server_dirs()].iter().any(|path| path.exists());
        if has_traces && !self.catalog_folders().iter().any(|folder| folder.exists()) {
            set_flag(&self.adoption())?;
        }
        self.catalog_folders().iter().try_for_each(|folder| create_private(folder))
    }

    /// Connecting to a socket takes the permission to write, which `chmod -R a-w` removes with the rest.
    fn restore_socket_mode(&self) {
        let socket = self.socket();
        if socket.symlink_metadata().is_ok_and(|it| it.file_type().is_socket() && it.mode() & 0o200 == 0) {
            let _ = fs::set_permissions(socket, Permissions::from_mode(0o600));
        }
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn lock(&self) -> PathBuf {
        self.0.join("manager.lock")
    }

    pub fn socket(&self) -> PathBuf {
        self.0.join("control.sock")
    }

    pub fn events(&self) -> PathBuf {
        self.0.join("events.jsonl")
    }

    pub fn audit(&self) -> PathBuf {
        self.0.join("audit.jsonl")
    }

    /// A file that exists if the npm package used this directory before this program did.
    pub fn adoption(&self) -> PathBuf {
        self.0.join("adopted.json")
    }

    /// Copies of programs that an upgrade has replaced while they ran, in a folder for each build.
    pub fn programs(&self) -> PathBuf {
        self.0.join("programs")
    }

    pub fn requests(&self) -> PathBuf {
        self.0.join("requests")
    }

    /// The folder where `import` and `install` store their records of clients' configurations.
    pub fn clients(&self) -> PathBuf {
        self.0.join("clients")
    }

    pub fn registry(&self) -> PathBuf {
        self.0.join("registry")
    }

    pub fn settings(&self) -> PathBuf {
        self.0.join("settings.toml")
    }

    /// The folders whose files decide what is listed.
    pub fn catalog_folders(&self) -> [PathBuf; 3] {
        [self.registry(), self.0.join("snapshots"), self.profiles()]
    }

    pub fn profiles(&self) -> PathBuf {
        self.0.join("profiles")
    }

    pub fn profile(&self, name: &ServerId) -> PathBuf {
        self.0.join(format!("profiles/{name}.toml"))
    }

    /// Each profile has its own token, so that the token of a restricted profile gives no access to a wider one.
    pub fn token(&self, profile: Option<&ServerId>) -> PathBuf {
        self.0.join("tokens").join(profile.map_or("gateway".into(), |name| format!("profile-{name}")))
    }

    /// The random key that signs the ids of tasks, so that they outlive a gateway and cannot be guessed.
    pub fn task_key(&self) -> PathBuf {
        self.0.join("tasks.key")
    }

    pub fn secrets(&self) -> PathBuf {
        self.0.join("secrets.json")
    }

    pub fn login(&self, id: &ServerId) -> PathBuf {
        self.0.join(format!("logins/{id}.json"))
    }

    /// What a remote server has asked of the next login.
    pub fn challenge(&self, id: &ServerId) -> PathBuf {
        self.server_dir(id).join("challenge.json")
    }

    pub fn entry(&self, id: &ServerId) -> PathBuf {
        self.0.join(format!("registry/{id}.toml"))
    }

    pub fn snapshot(&self, id: &ServerId) -> PathBuf {
        self.0.join(format!("snapshots/{id}.json"))
    }

    /// The folder that holds each server's own folder.
    pub fn server_dirs(&self) -> PathBuf {
        self.0.join("tools")
    }

    pub fn server_dir(&self, id: &ServerId) -> PathBuf {
        self.server_dirs().join(id.as_str())
    }

    /// Holds what a new version of the server has offered, until `update` pins that.
    pub fn trials(&self, id: &ServerId) -> PathBuf {
        self.server_dir(id).join("trials")
    }

    pub fn private_home(&self, id: &ServerId) -> PathBuf {
        self.server_dir(id).join("home")
    }

    /// A file that exists while the server's last listing differs from its snapshot.
    pub fn drift(&self, id: &ServerId) -> PathBuf {
        self.server_dir(id).join("drifted.json")
    }

    /// What the server was run from when it last listed its tools.
    pub fn sources(&self, id: &ServerId) -> PathBuf {
        self.server_dir(id).join("sources.json")
    }

    /// A file that exists after the user has stopped an on-demand server by name, so that a call does not start it.
    pub fn hold(&self, id: &ServerId) -> PathBuf {
        self.server_dir(id).join("held.json")
    }

    pub fn instances(&self, id: &ServerId) -> PathBuf {
        self.server_dir(id).join("instances")
    }

    /// The folder that holds a folder for each server that `run` stands in for.
    pub fn runs(&self) -> PathBuf {
        self.0.join("runs")
    }

    /// The folder with such a server's log, its records, and the socket of each of its windows.
    pub fn run_dir(&self, id: &ServerId) -> PathBuf {
        self.runs().join(id.as_str())
    }

    /// The folder with the private HOME of such a server in a sandbox. Several servers may have one name.
    pub fn run_sandbox(&self, id: &ServerId, key: &str) -> PathBuf {
        self.run_dir(id).join(format!("sandbox-{key}"))
    }

    /// The random key of the hashes by which `run` recognises a command and its environment.
    pub fn hash_key(&self) -> PathBuf {
        self.runs().join("hash.key")
    }

    /// The folder with the lock, marker and log of one process. The instance that all clients share has no key.
    pub fn instance(&self, id: &ServerId, key: Option<&str>) -> PathBuf {
        key.map_or_else(|| self.server_dir(id), |key| self.instances(id).join(key))
    }
}

/// The log of the instance whose folder is `folder`.
pub fn log_in(folder: &Path) -> PathBuf {
    folder.join("tool.log")
}

/// The path to which a full log is rotated.
pub fn older(log: &Path) -> PathBuf {
    log.with_added_extension("1")
}

pub fn create_private(folder: &Path) -> Result<()> {
    let created = DirBuilder::new().recursive(true).mode(0o700).create(folder);
    created.map_err(|error| Fault::io("create", folder, error))
}

/// Replaces `path` in one step, with mode 0600: a reader or a crash sees the old file or the new one.
pub fn write_atomically(path: &Path, contents: &str) -> Result<()> {
    // Write to the target of a symbolic link, so that a dotfile manager's link is not replaced.
    let path = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
    let folder = path.parent().expect("a stored file has a folder");
    create_private(folder)?;
    let write = || -> io::Result<()> {
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(contents.as_bytes())?;
        file.as_file().sync_all()?;
        file.persist(&path)?;
        Ok(())
    };
    write().map_err(|error| Fault::io("write", &path, error))
}

/// As [`write_atomically`], in a folder that holds only the `keep` most recently changed files.
pub fn write_among_newest(path: &Path, contents: &str, keep: usize) -> Result<()> {
    write_atomically(path, contents)?;
    keep_newest(path.parent().expect("a stored file has a folder"), keep)
}

/// Removes all that is in a folder but the `keep` most recently changed files.
pub fn keep_newest(folder: &Path, keep: usize) -> Result<()> {
    all_but_newest(folder, keep).iter().try_for_each(|old| remove(old))
}

/// Creates a file that says something by existing. On a full disk it stays empty, which takes no space.
pub fn set_flag(path: &Path) -> Result<()> {
    write_atomically(path, "{\"version\":1}\n").or_else(|fault| {
        File::options().append(true).create(true).mode(0o600).open(path).map(drop).map_err(|_| fault)
    })
}

/// Removes a file that may be gone already.
pub fn remove(path: &Path) -> Result<()> {
    // A read-only disk refuses before it looks for the file.
    match path.symlink_metadata().and_then(|_| fs::remove_file(path)) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(Fault::io("remove", path, error)),
        _ => Ok(()),
    }
}

/// The names in a folder, which may be missing.
pub fn names_in(folder: &Path) -> impl Iterator<Item = String> + use<> {
    try_names_in(folder).into_iter().flatten()
}

/// As [`names_in`], for a caller that must not mistake an unreadable folder for an empty one.
pub fn try_names_in(folder: &Path) -> io::Result<impl Iterator<Item = String> + use<>> {
    let items = match fs::read_dir(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => None,
        items => Some(items?),
    };
    Ok(items.into_iter().flatten().filter_map(|item| item.ok()?.file_name().into_string().ok()))
}

/// What is in a folder, apart from the `keep` most recently changed items.
pub fn all_but_newest(folder: &Path, keep: usize) -> Vec<PathBuf> {
    let mut paths: Vec<_> = names_in(folder).map(|name| folder.join(name)).collect();
    paths.sort_by_cached_key(|path| fs::metadata(path).and_then(|metadata| metadata.modified()).ok());
    paths.truncate(paths.len().saturating_sub(keep));
    paths
}
