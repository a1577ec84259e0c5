//! A throw-away installation, a client of its gateway, and a view of its processes.

pub mod claude;
mod client;
#[cfg(target_os = "linux")]
pub mod disk;
pub mod files;
pub mod http;
pub mod outside;
pub mod packages;
pub mod pane;
pub mod processes;
pub mod schema;
pub mod sshd;
pub mod stand_in;
pub mod system;
mod world;

use std::time::{Duration, Instant};

pub use client::{Client, Era, text_of};
use serde_json::Value;
pub use world::{PROGRAM, World, builtins, example};

/// Runs the words that follow it in a session of their own. macOS has no `setsid` command.
pub const SETSID: &str = "perl -MPOSIX -e 'setsid; exec @ARGV'";

/// A path in HOME, from one in the folder where desktop programs keep their settings.
macro_rules! applications {
    ($path:literal) => {
        if cfg!(target_os = "macos") {
            concat!("Library/Application Support/", $path)
        } else {
            concat!(".config/", $path)
        }
    };
}

/// Only a test that fails waits this long.
pub const PATIENCE: Duration = Duration::from_secs(120);

/// Looks ever less often, since a look may cost a process. So `holds` must be something that lasts.
#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < PATIENCE, "it never came true that {what}");
        std::thread::sleep((began.elapsed() / 4).clamp(Duration::from_millis(5), Duration::from_millis(250)));
    }
}

/// Asserts that `actual` has all that `expected` has.
#[track_caller]
pub fn assert_has(actual: &Value, expected: Value) {
    fn has(actual: &Value, expected: &Value) -> bool {
        match (actual, expected) {
            (Value::Object(actual), Value::Object(expected)) => {
                expected.iter().all(|(key, value)| actual.get(key).is_some_and(|actual| has(actual, value)))
            }
            (Value::Array(actual), Value::Array(expected)) => {
                actual.len() == expected.len() && actual.iter().zip(expected).all(|(a, e)| has(a, e))
            }
            _ => actual == expected,
        }
    }
    assert!(has(actual, &expected), "expected {expected}\nin {:.3000}", actual.to_string());
}

#[track_caller]
pub fn assert_mentions(text: impl ToString, parts: &[&str]) {
    let text = text.to_string();
    for part in parts {
        assert!(text.contains(part), "expected {part:?} in {text:.3000}");
    }
}
