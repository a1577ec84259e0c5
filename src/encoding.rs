//! How values that JSON has no form for are handed over in a reload, with `#[serde(with = "crate::encoding")]`.

use std::cell::Cell;
use std::ffi::OsString;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use bytes::Bytes;
use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

thread_local! {
    static NOW: Cell<Option<Instant>> = const { Cell::new(None) };
}

/// Runs `work`, which writes or reads instants. An instant has no meaning in another program, so it is stored as its
/// distance from `now`.
pub fn at<T>(now: Instant, work: impl FnOnce() -> T) -> T {
    NOW.set(Some(now));
    let outcome = work();
    NOW.set(None);
    outcome
}

pub fn serialize<S: Serializer>(value: &impl Encode, serializer: S) -> Result<S::Ok, S::Error> {
    value.encode().serialize(serializer)
}

pub fn deserialize<'de, T: Encode, D: Deserializer<'de>>(deserializer: D) -> Result<T, D::Error> {
    T::decode(T::Encoded::deserialize(deserializer)?)
        .ok_or_else(|| D::Error::custom("a value is out of range"))
}

pub trait Encode: Sized {
    type Encoded: Serialize + DeserializeOwned;

    fn encode(&self) -> Self::Encoded;

    fn decode(encoded: Self::Encoded) -> Option<Self>;
}

impl Encode for Instant {
    /// Nanoseconds from now.
    type Encoded = i128;

    fn encode(&self) -> i128 {
        let now = NOW.get().expect("instants are written within `at`");
        let (ahead, behind) = (self.saturating_duration_since(now), now.saturating_duration_since(*self));
        ahead.as_nanos().cast_signed() - behind.as_nanos().cast_signed()
    }

    fn decode(nanos: i128) -> Option<Self> {
        let distance = Duration::from_nanos(nanos.unsigned_abs().try_into().unwrap_or(u64::MAX));
        if nanos < 0 { NOW.get()?.checked_sub(distance) } else { NOW.get()?.checked_add(distance) }
    }
}

/// A path need not be UTF-8.
impl Encode for PathBuf {
    type Encoded = OsString;

    fn encode(&self) -> OsString {
        self.into()
    }

    fn decode(path: OsString) -> Option<Self> {
        Some(path.into())
    }
}

impl Encode for Bytes {
    type Encoded = String;

    fn encode(&self) -> String {
        STANDARD.encode(self)
    }

    fn decode(text: String) -> Option<Self> {
        STANDARD.decode(text).ok().map(Self::from)
    }
}

impl<T: Encode> Encode for Option<T> {
    type Encoded = Option<T::Encoded>;

    fn encode(&self) -> Self::Encoded {
        self.as_ref().map(T::encode)
    }

    fn decode(encoded: Self::Encoded) -> Option<Self> {
        encoded.map_or(Some(None), |value| T::decode(value).map(Some))
    }
}

impl<T: Encode> Encode for Vec<T> {
    type Encoded = Vec<T::Encoded>;

    fn encode(&self) -> Self::Encoded {
        self.iter().map(T::encode).collect()
    }

    fn decode(encoded: Self::Encoded) -> Option<Self> {
        encoded.into_iter().map(T::decode).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_instant_keeps_its_distance_from_now_in_both_directions() {
        let second = Duration::from_secs(1);
        let (then, later) = (Instant::now(), Instant::now() + 100 * second);
        let encoded = at(then, || vec![then - second, then, then + 3 * second].encode());
        assert_eq!(at(later, || Vec::decode(encoded)), Some(vec![later - second, later, later + 3 * second]));
    }
}
