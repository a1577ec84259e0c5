//! Real clients, each with a scripted model, before and after `setup`.
//!
//! Each client's file says how that client is configured and launched. All have the same servers and rules:
//!
//! | Server | Rules |
//! |---|---|
//! | `demo` | allowed, but a rule takes away `get-sum`, and a hook blocks `get-tiny-image` |
//! | `files` | allowed, and in the project's own file |
//! | `test` | allowed |
//! | `off` | switched off |
//! | any other | not trusted |

/// The tests that every client must pass.
macro_rules! promises {
    ($client:expr) => {
        promises!(
            $client,
            rules::lists_allows_denies_and_gets_the_same_after_setup,
            windows::gives_each_project_its_own_token,
            windows::shares_one_process_between_windows_on_request,
            windows::leaves_no_process_however_it_ends
        );
    };
    ($client:expr, $($module:ident::$promise:ident),+) => {$(
        #[test]
        #[ignore = "needs the real client"]
        fn $promise() {
            super::$module::$promise(&$client);
        }
    )+};
}

mod claude_code;
mod codex;
mod gemini;
mod journals;
mod opencode;
mod rules;
mod user;
mod windows;

use std::process::Command;

use serde_json::Value;

use super::account::Account;

/// A server's name and command line.
type Entry = (&'static str, Vec<String>);

struct RealClient {
    /// As `setup` knows it.
    name: &'static str,
    user_file: &'static str,
    project_file: &'static str,
    /// Writes the user's settings, with these servers and the model at this origin.
    configure: fn(&Account, &[Entry], &str),
    /// The text of a project's file with these servers.
    project_text: fn(&[Entry]) -> String,
    /// A window in a project that sends one prompt to the model at this origin.
    launch: fn(&Account, &str, &str) -> Command,
    declares_roots: bool,
    /// Whether it starts a server of both eras again that takes over 10 s to answer `server/discover`. By then it has sent
    /// `initialize`, which the server refuses once it has answered.
    restarts_slow_server: bool,
    /// What the model is told of a call that is refused: by the rule, by the hook, since the server is off, and since
    /// it is not trusted.
    refusals: [&'static str; 4],
}

const TOKEN: &str = "made-up-token-of-one";
const BLOCKING_HOOK: &str = "echo no images >&2; exit 2";

fn by_name(servers: &[Entry], describe: impl Fn(&str, &[String]) -> Value) -> Value {
    servers.iter().map(|(name, line)| (*name, describe(name, line))).collect()
}
