//! A real terminal whose screen a test can read: a pane of a private tmux server.

use super::http::Background;
use super::{PROGRAM, World, eventually};

pub struct Pane<'a> {
    world: &'a World,
    _server: Background,
}

impl<'a> Pane<'a> {
    /// Runs a line of shell, where `$PROGRAM` is ours.
    pub fn start(world: &'a World, columns: usize, line: &str) -> Self {
        let mut server = world.program("tmux");
        server
            .args(["-D", "-S", "pane.sock", "-f", "/dev/null"])
            .env("LANG", "C.UTF-8")
            .env("PROGRAM", PROGRAM);
        let pane = Self { world, _server: Background(server.spawn().unwrap()) };
        let open = ["new-session", "-dP", "-x", &columns.to_string(), "-y", "200", "sh", "-c", line];
        eventually("the pane is open", || !pane.tmux(&open).is_empty());
        pane
    }

    fn tmux(&self, args: &[&str]) -> String {
        let output = self.world.program("tmux").args(["-u", "-N", "-S", "pane.sock"]).args(args).output();
        String::from_utf8(output.unwrap().stdout).unwrap()
    }

    /// A line that the terminal had to wrap is one line here.
    pub fn screen(&self) -> String {
        self.tmux(&["capture-pane", "-pJ"])
    }

    #[track_caller]
    pub fn shows(&self, part: &str) {
        eventually(&format!("it shows {part}"), || self.screen().contains(part));
    }

    pub fn keys(&self, keys: &[&str]) {
        self.tmux(&[&["send-keys"], keys].concat());
    }

    pub fn has_ended(&self) -> bool {
        self.tmux(&["list-sessions"]).is_empty()
    }
}
