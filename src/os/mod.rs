//! Everything that differs between operating systems, and all `unsafe` code.
//!
//! Each platform's module offers the same functions, so that no other module needs a `cfg`. This module makes no
//! decision about a server: it reports what the system knows, and does what it is told.

#![allow(unsafe_code)]

pub mod exe;
#[cfg(target_os = "linux")]
mod linux;
#[cfg(not(target_os = "linux"))]
mod macos;
pub mod posix;

#[cfg(target_os = "linux")]
pub use self::linux::*;
#[cfg(not(target_os = "linux"))]
pub use self::macos::*;
