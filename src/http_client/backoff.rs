//! How long to wait before a request is repeated.

use std::time::{Duration, SystemTime};

const MAX_RETRY_AFTER: Duration = Duration::from_secs(60);

/// Exponential backoff: each pause is twice the previous one, up to a bound.
pub struct Backoff {
    next: Duration,
    longest: Duration,
}

impl Backoff {
    pub const fn between(first: Duration, longest: Duration) -> Self {
        Self { next: first, longest }
    }

    /// Returns the pause after one more failure. Jitter keeps the clients of one outage from retrying
    /// together.
    pub fn pause(&mut self) -> Duration {
        let pause = self.next.mul_f64(1.0 - fastrand::f64() / 4.0);
        self.next = self.longest.min(2 * self.next);
        pause
    }
}

/// Returns the pause that a `Retry-After` header asks for, in seconds or as a date. A malformed header or a
/// past date gives zero.
pub fn retry_after(header: &str, now: SystemTime) -> Duration {
    let asked = if !header.is_empty() && header.bytes().all(|byte| byte.is_ascii_digit()) {
        Some(header.parse().map_or(Duration::MAX, Duration::from_secs))
    } else {
        httpdate::parse_http_date(header).ok().and_then(|date| date.duration_since(now).ok())
    };
    asked.unwrap_or_default().min(MAX_RETRY_AFTER)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn seconds_and_dates_ask_for_the_same(
            seconds in 0..200_u64,
            junk in "-[0-9]+|[0-9]+\\.5|[a-z ]*",
        ) {
            let now = SystemTime::UNIX_EPOCH + Duration::from_secs(1 << 30);
            let asked = Duration::from_secs(seconds);
            let [ahead, past] = [now + asked, now - asked].map(httpdate::fmt_http_date);
            prop_assert_eq!(retry_after(&seconds.to_string(), now), asked.min(MAX_RETRY_AFTER));
            prop_assert_eq!(retry_after(&ahead, now), asked.min(MAX_RETRY_AFTER));
            prop_assert_eq!(retry_after(&past, now), Duration::ZERO);
            prop_assert_eq!(retry_after(&junk, now), Duration::ZERO);
        }
    }

    #[test]
    fn pauses_double_up_to_a_bound_and_lose_at_most_a_quarter() {
        let mut backoff = Backoff::between(Duration::from_secs(4), Duration::from_secs(20));
        for most in [4, 8, 16, 20, 20].map(Duration::from_secs) {
            assert!((most * 3 / 4..=most).contains(&backoff.pause()));
        }
    }
}
