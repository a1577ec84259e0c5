//! The built-in servers. Each is an ordinary process that is compiled into this program, and is started from
//! an entry like any other server. They import neither each other, nor the supervisor or the gateway.
//!
//! A built-in server that cannot start returns its fault. The command line prints the fault as a receipt, which
//! the supervisor passes on.

pub mod claude;
mod elicitation;
pub mod extension;
mod javascript;
mod rmcp;
pub mod terminal;
pub mod tunnel;
