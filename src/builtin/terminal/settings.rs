//! What the user has chosen in the terminal's entry. No caller can change it.

use std::time::Duration;

use humantime::parse_duration;

use super::protocol::Limits;
use crate::fault::{Code, Result};
use crate::pattern::Pattern;

const IDLE_VARIABLE: &str = "CHAT_LOOP_TERMINAL_IDLE";
const DEFAULT_IDLE: Duration = Duration::from_secs(60 * 60);
/// The longest wait. The `call_timeout` of the terminal's entry is longer.
const MAX_WAIT: Duration = Duration::from_secs(60 * 60);
/// Ten years, which can be added to an `Instant` without overflow.
const MAX_TIME: Duration = Duration::from_secs(10 * 365 * 24 * 60 * 60);

#[derive(clap::Args)]
pub struct Settings {
    /// A regular expression for a last line at which a program waits for an answer
    #[arg(long = "prompt", value_name = "PATTERN")]
    pub prompts: Vec<Pattern>,
    /// Put a command's yes-or-no questions to the user, if the client can
    #[arg(long)]
    pub ask_user: bool,
    /// The default of `waitMs`
    // Even with the time that an interruption takes, 45 s stays under the minute after which clients give up.
    #[arg(long, value_name = "TIME", default_value = "45s", value_parser = parse_duration)]
    wait: Duration,
    /// The default of `timeoutMs`
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    timeout: Option<Duration>,
    /// The default of `idleTimeoutMs`
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    idle_timeout: Option<Duration>,
}

impl Settings {
    pub fn wait(&self, wait_ms: Option<u64>) -> Duration {
        wait_ms.map_or(self.wait, Duration::from_millis).min(MAX_WAIT)
    }

    /// A command's limits, where 0 stands for none.
    pub fn limits(&self, timeout_ms: Option<u64>, idle_timeout_ms: Option<u64>) -> Limits {
        let limit = |ms: Option<u64>, default| {
            ms.map(Duration::from_millis)
                .or(default)
                .filter(|limit| !limit.is_zero())
                .map(|limit| limit.min(MAX_TIME))
        };
        Limits {
            wall_clock: limit(timeout_ms, self.timeout),
            silence: limit(idle_timeout_ms, self.idle_timeout),
        }
    }
}

/// Reads the idle time after which a caller's default shell is closed.
pub fn idle() -> Result<Duration> {
    let idle = match std::env::var(IDLE_VARIABLE).as_deref() {
        Err(_) => Ok(DEFAULT_IDLE),
        Ok("never") => Ok(MAX_TIME),
        Ok(written) => parse_duration(written),
    };
    idle.map(|idle| idle.min(MAX_TIME)).map_err(|error| {
        Code::InvalidConfig
            .fault(format!("{IDLE_VARIABLE} is no time: {error}"), r#"Write "90m", or "never"."#)
    })
}
