//! What a confined process may use, in terms that each system's sandbox can enforce.

use std::path::PathBuf;

/// Each path stands for all that is below it, and has no link in it.
#[derive(Default)]
pub struct Rules {
    /// Folders whose names it may list, without reading a file.
    pub list: Vec<PathBuf>,
    pub read: Vec<PathBuf>,
    pub write: Vec<PathBuf>,
    /// As `write`, but nobody else uses these, so it may also have sockets there.
    pub own: Vec<PathBuf>,
    pub reach: Reach,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Reach {
    #[default]
    Nothing,
    /// The proxy at this port of loopback, which the process shares its network with.
    Proxy(u16),
    Everything,
}
