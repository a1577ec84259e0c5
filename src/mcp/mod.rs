//! MCP as text. A message is read only as far as routing needs and is changed by splicing, so every
//! byte that routing does not touch arrives as it was sent. Nothing here does I/O.

pub mod ambiguity;
pub mod compose;
pub mod footprint;
pub mod headers;
pub mod id;
pub mod json;
pub mod mend;
pub mod message;
pub mod origin;
mod outline;
pub mod revision;
pub mod salvage;
pub mod splice;
pub mod task;

pub const MAX_MESSAGE: usize = 64 << 20;
