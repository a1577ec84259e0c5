//! The gateway: one client's view of every server. The gateway is the parent of no server and signals none.
//!
//! All rules are in [`session`], which does no I/O. A [`driver`] runs one session on one task, and holds its
//! connections to the supervisor. [`stdio`] and [`http`] connect a driver to its client.

mod attach;
mod driver;
pub mod http;
mod kept_results;
pub mod session;
mod shared;
pub mod stdio;
mod updates;

pub use self::driver::Setup;
pub use self::shared::SharedState;
