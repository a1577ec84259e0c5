//! The programs that `bin/setup` installs.

use std::io::Write;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use serde_json::Value;

use super::{PROGRAM, World};

pub fn installed(path: &str) -> String {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(".outside").join(path);
    assert!(path.exists(), "{} is missing: run bin/test", path.display());
    path.to_str().unwrap().to_owned()
}

pub fn npm_program(name: &str) -> String {
    installed(&format!("node_modules/.bin/{name}"))
}

pub fn chromium() -> String {
    let chrome = "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome";
    which::which(if cfg!(target_os = "macos") { chrome } else { "chromium" })
        .expect("the browser is missing: run bin/test, or on a Mac install Google Chrome")
        .to_str()
        .unwrap()
        .to_owned()
}

/// The command line of one of the peers in `tests/outside`.
pub fn script(name: &str) -> Vec<String> {
    if name.ends_with(".py") {
        return vec![
            installed("venv/bin/python"),
            format!("{}/tests/outside/{name}", env!("CARGO_MANIFEST_DIR")),
        ];
    }
    // Node looks for packages beside the script, so `bin/setup` copies it there.
    vec!["node".into(), installed(name)]
}

impl World {
    pub fn add(&self, id: &str, flags: &[&str], command: &[String]) {
        let command: Vec<_> = command.iter().map(String::as_str).collect();
        self.ok(&[&["add", id], flags, &["--"], &command].concat());
    }

    /// Makes `key.pem`, and `cert.pem` for 127.0.0.1.
    pub fn make_certificate(&self) {
        let words = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem \
                     -subj /CN=test -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE";
        self.openssl(words);
    }

    #[track_caller]
    pub fn openssl(&self, words: &str) {
        let output = self.program("openssl").args(words.split_whitespace()).output().unwrap();
        assert!(output.status.success(), "{output:?}");
    }

    /// Runs a line of shell on a terminal of its own, where `$PROGRAM` is ours.
    pub fn on_terminal(&self, line: &str) -> Command {
        let mut script = self.program("script");
        match cfg!(target_os = "macos") {
            true => script.args(["-q", "/dev/null", "sh", "-c", line]),
            false => script.args(["-qec", line, "/dev/null"]),
        };
        script.env("PROGRAM", PROGRAM).stdin(Stdio::piped()).stdout(Stdio::piped());
        script
    }

    /// Runs a client script against the gateway, and returns the JSON that it prints.
    pub fn run_client(&self, name: &str, args: &[&str]) -> Value {
        // Not every SDK gives up on a call by itself.
        let limit = ["-e", "alarm 300; exec @ARGV"];
        json_from(self.program("perl").args(limit).args(script(name)).arg(PROGRAM).args(args))
    }
}

/// Types at a terminal, and returns all that it has shown by the time that its command ends.
pub fn shown_after(mut terminal: Child, typed: &str) -> String {
    let mut keyboard = terminal.stdin.take().unwrap();
    keyboard.write_all(typed.as_bytes()).unwrap();
    String::from_utf8_lossy(&terminal.wait_with_output().unwrap().stdout).into_owned()
}

#[track_caller]
pub fn json_from(command: &mut Command) -> Value {
    let output = command.output().unwrap();
    let (stdout, stderr) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    assert!(output.status.success(), "{}: {stdout}\n{stderr}", output.status);
    serde_json::from_str(&stdout).unwrap()
}
