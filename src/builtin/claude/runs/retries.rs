//! Decides whether the CLI may go on repeating a request to the API. Left to itself, the CLI retries even a
//! wrong key for three minutes.

use std::time::Duration;

use super::faults;
use crate::builtin::claude::driver::wire::ApiError;
use crate::fault::{Code, Fault, Result};

const DEFAULT_BUDGET: Duration = Duration::from_secs(10);
/// The API's rate limits are per minute, and it says how long to wait.
const RATE_LIMIT_BUDGET: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Retries {
    /// The total time that the pauses between the attempts of one request may take, if the user has set it.
    budget: Option<Duration>,
    spent: Duration,
    /// The wait before the next attempt.
    pub pause: Duration,
    /// Why the CLI has given the current request up.
    pub last_error: Option<ApiError>,
}

impl Retries {
    pub fn new(budget: Option<Duration>) -> Self {
        Self { budget, ..Self::default() }
    }

    pub fn succeeded(&mut self) {
        *self = Self::new(self.budget);
    }

    /// Returns a message that explains the next attempt, or the fault with which the run must end instead.
    pub fn allow(&mut self, error: &ApiError, attempt: u64, delay: Duration) -> Result<String> {
        let fault = faults::of_request(error);
        // One retry is allowed after a rejected login, since the CLI may just have refreshed it.
        if faults::is_about_credentials(error) && attempt > 1 {
            return Err(fault);
        }
        let is_rate_limit = fault.code == Code::RateLimited;
        let budget = self.budget.unwrap_or(if is_rate_limit { RATE_LIMIT_BUDGET } else { DEFAULT_BUDGET });
        if delay > budget.saturating_sub(self.spent) {
            let message =
                format!("{}, and the next attempt would be in {:.0} s", fault.message, delay.as_secs_f64());
            return Err(Fault { message, ..fault });
        }
        self.spent += delay;
        self.pause = delay;
        Ok(format!("{}; trying again in {:.1} s", fault.message, delay.as_secs_f64()))
    }
}
