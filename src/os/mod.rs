//! Everything that differs between operating systems, and all `unsafe` code.
//!
//! `linux` and `macos` offer the same functions, and so do `linux::extras` and `portable`, so that no other module
//! needs a `cfg`. The feature `portable` makes a Linux build do without the extras, as macOS must, so that the tests
//! can run that code. This module makes no decision about a server: it reports what the system knows, and does what it
//! is told.

#![allow(unsafe_code)]

pub mod exe;
#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "macos")]
mod macos;
#[cfg(portable)]
mod portable;
pub mod posix;
mod process;
mod program_file;
pub mod rules;
#[cfg(any(target_os = "macos", test))]
mod seatbelt;
#[cfg(test)]
mod tests;

#[cfg(target_os = "linux")]
pub use self::linux::*;
#[cfg(target_os = "macos")]
pub use self::macos::*;
#[cfg(portable)]
pub use self::portable::*;
pub use self::process::{Process, ProcessId, peek_at};
