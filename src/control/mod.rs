//! The control socket: who may listen on it, how to reach whoever does, and what is said over it.
//!
//! The supervisor greets, and the client answers with one request. A command then gets its receipt.
//! An attachment turns the connection into a line to one process of one tool, which carries frames.

pub mod client;
pub mod frame;
pub mod protocol;
pub mod supervisor_lock;
pub mod upgrade;
