//! How the servers of the storm and of the benchmark flood their supervisor.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

/// More than a pipe holds, so a server that has written this much is being read.
const UNDER_WAY: usize = 128 << 10;
const LINES_A_WRITE: u64 = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Kind {
    /// Short lines on stdout that are not JSON.
    Noise,
    Stderr,
    Progress,
    Pings,
}

/// The arguments of the tool `flood`.
#[derive(Serialize, Deserialize)]
pub struct Flood {
    pub kind: Kind,
    /// The flood lasts while this file exists. The server writes into it once the flood is under way.
    pub flag: PathBuf,
}

impl Flood {
    /// Writes as fast as it is read, and returns the number of lines. `token` is the call's progress token, as JSON.
    pub fn pour(&self, token: &str) -> u64 {
        let (mut lines, mut bytes) = (0, 0);
        while self.flag.exists() {
            let text = self.kind.lines(lines, token);
            let written = match self.kind {
                Kind::Stderr => io::stderr().write_all(text.as_bytes()),
                _ => io::stdout().write_all(text.as_bytes()),
            };
            if written.is_err() {
                break;
            }
            if bytes < UNDER_WAY && bytes + text.len() >= UNDER_WAY {
                announce(&self.flag);
            }
            (lines, bytes) = (lines + LINES_A_WRITE, bytes + text.len());
        }
        lines
    }

    pub fn is_under_way(&self) -> bool {
        self.flag.metadata().is_ok_and(|flag| flag.len() > 0)
    }
}

/// It must not create the file, whose removal ends the flood.
fn announce(flag: &Path) {
    let _ = std::fs::File::options().write(true).open(flag).and_then(|mut flag| flag.write_all(b"on"));
}

impl Kind {
    pub const ALL: [Self; 4] = [Self::Noise, Self::Stderr, Self::Progress, Self::Pings];

    fn lines(self, first: u64, token: &str) -> String {
        let numbered = |line: &dyn Fn(u64) -> String| (first..first + LINES_A_WRITE).map(line).collect();
        match self {
            Self::Noise | Self::Stderr => "noise\n".repeat(LINES_A_WRITE as usize),
            Self::Progress => numbered(&|number| {
                let params = format!(r#"{{"progressToken":{token},"progress":{number}}}"#);
                format!(r#"{{"jsonrpc":"2.0","method":"notifications/progress","params":{params}}}"#) + "\n"
            }),
            Self::Pings => {
                numbered(&|number| format!(r#"{{"jsonrpc":"2.0","id":{number},"method":"ping"}}"#) + "\n")
            }
        }
    }
}
