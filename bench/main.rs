//! The benchmark, which reads `/proc` and pins itself to a core, and so runs only on Linux.

#[cfg(target_os = "linux")]
#[path = "parts.rs"]
mod parts;

#[cfg(target_os = "linux")]
use self::parts::main;

#[cfg(not(target_os = "linux"))]
fn main() -> Result<(), &'static str> {
    Err("the benchmark runs only on Linux")
}
