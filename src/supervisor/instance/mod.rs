//! The driver of a lifecycle: a [`task`] that owns it, and the [`handle`] through which others reach that task.

mod handle;
mod task;

pub use self::handle::{InstanceHandle, InstanceState, PlanSource};
pub use self::task::{FindNeed, resume, spawn};
