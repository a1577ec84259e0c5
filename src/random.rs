//! Random values, from the system's generator.

use ring::rand::{SecureRandom, SystemRandom};

pub fn bytes<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    SystemRandom::new().fill(&mut bytes).expect("the system has random numbers");
    bytes
}

/// Names one thing among all of its kind. It has 32 hex digits, which any file name, variable or message allows.
pub fn id() -> String {
    hex::encode(bytes::<16>())
}

/// Proves who sends it: a bearer token, or the state or the verifier of a login.
pub fn token() -> String {
    hex::encode(bytes::<32>())
}
