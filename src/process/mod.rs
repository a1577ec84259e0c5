//! Spawning, signalling and reaping. Every signal that this program sends is sent from here.
//!
//! A pid proves nothing, because pids are reused. So a signal goes only to a child that has not been reaped, to the
//! group that such a child leads, or to a member of a [`tree`], by an id that no other process can have.
//!
//! A program is never our direct child. A [`KeeperHandle`] starts a [`keeper`], and the keeper starts the program.

pub mod blocking;
pub mod capture;
mod child;
pub mod claim;
pub mod confined;
mod descendants;
pub mod detach;
mod handle;
pub mod keeper;
pub mod orphans;
pub mod pane;
mod protocol;
mod resources;
pub mod signals;
mod spec;
mod timeouts;
mod tracker;
mod tree;
pub mod trial;
pub mod usage;

pub use self::handle::{Fate, KeeperHandle, KeeperState, Pipes, SharedLock, Stop};
pub use self::protocol::{CANNOT_RUN, Exit};
pub use self::resources::out_of_resources;
pub use self::spec::LaunchSpec;
