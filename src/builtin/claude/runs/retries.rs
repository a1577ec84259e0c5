//! Decides whether the CLI may go on repeating a request to the API. Left to itself, the CLI retries even a
//! wrong key for three minutes.

use std::time::Duration;

use super::faults;
use crate::builtin::claude::driver::wire::ApiError;
use crate::fault::Result;

#[derive(Default)]
pub struct Retries {
    /// The total time that the pauses between the attempts of one request may take.
    budget: Duration,
    spent: Duration,
    /// The wait before the next attempt.
    pub pause: Duration,
    /// Why the CLI has given the current request up.
    pub last_error: Option<ApiError>,
}

impl Retries {
    pub fn new(budget: Duration) -> Self {
        Self { budget, ..Self::default() }
    }

    pub fn succeeded(&mut self) {
        *self = Self::new(self.budget);
    }

    /// Returns a message that explains the next attempt, or the fault with which the run must end instead.
    pub fn allow(&mut self, error: &ApiError, attempt: u64, delay: Duration) -> Result<String> {
        let fault = faults::of_request(error);
        // One retry is allowed after a rejected login, since the CLI may just have refreshed it.
        if faults::is_about_credentials(error) && attempt > 1 || delay > self.budget - self.spent {
            return Err(fault);
        }
        self.spent += delay;
        self.pause = delay;
        Ok(format!("{}; trying again in {:.1} s", fault.message, delay.as_secs_f64()))
    }
}
