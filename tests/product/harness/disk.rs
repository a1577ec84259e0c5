//! A state directory on a disk that can really be full or read-only: a small tmpfs, in a mount namespace of its own.

use std::ffi::OsStr;
use std::fs;
use std::io::{self, BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use super::World;

pub struct SmallDisk {
    /// Keeps the namespace alive until its input ends. Nothing marks it as one of the world's processes.
    holder: Child,
    state: PathBuf,
}

impl SmallDisk {
    /// Mounts an empty disk over the world's state directory, for the programs that [`Self::program`] starts.
    pub fn new(world: &World, mib: u32) -> Self {
        fs::create_dir_all(&world.state).unwrap();
        let mut holder = world.program("unshare");
        let script = format!(
            r#"mount -t tmpfs -o size={mib}m,mode=700 none "$0" && echo mounted && exec env -i -C / cat"#
        );
        holder.args(["--map-root-user", "--mount", "sh", "-c", &script]).arg(&world.state);
        let mut holder = holder.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let said = BufReader::new(holder.stdout.take().unwrap()).lines().next();
        assert!(said.is_some(), "this system does not let a user mount a tmpfs");
        Self { holder, state: world.state.clone() }
    }

    /// As [`World::program`], with this disk.
    pub fn program(&self, world: &World, program: impl AsRef<OsStr>) -> Command {
        let mut command = world.program("nsenter");
        command.args([
            "--user",
            "--mount",
            "--preserve-credentials",
            "--target",
            &self.holder.id().to_string(),
        ]);
        command.args(["env", "-C"]).arg(&world.home).arg(program);
        command
    }

    /// Where the tests find a file of the state directory.
    pub fn path(&self, name: &str) -> PathBuf {
        format!("/proc/{}/root{}/{name}", self.holder.id(), self.state.display()).into()
    }

    pub fn fill(&self) {
        let mut ballast = fs::File::options().append(true).create(true).open(self.path("ballast")).unwrap();
        assert_eq!(
            io::copy(&mut io::repeat(0), &mut ballast).unwrap_err().kind(),
            io::ErrorKind::StorageFull
        );
    }

    pub fn free(&self) {
        fs::remove_file(self.path("ballast")).unwrap();
    }
}

impl Drop for SmallDisk {
    fn drop(&mut self) {
        let _ = self.holder.wait();
    }
}
