//! Pipes, sockets and a timer, for a task that must never wait for its peer.
//!
//! A [`Reader`] and a [`Writer`] make their system calls on the task that uses them, once for a whole batch of
//! messages. Neither knows what the bytes mean.

pub mod awake;
mod backlog;
pub mod connection;
mod descriptor;
pub mod pipes;
mod reader;
pub mod stdio;
mod timer;
mod writer;

pub use self::descriptor::Descriptor;
pub use self::reader::{Reader, ReaderState};
pub use self::timer::Timer;
pub use self::writer::{Writer, WriterState};
