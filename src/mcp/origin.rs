//! Where a call comes from. A server whose entry has `tell_caller` receives this in `_meta`.

use serde::{Deserialize, Serialize};

pub const KEY: &str = "chatloop/caller";
/// An engine sets this variable for its agent, so a gateway that the agent starts inherits it.
pub const DEPTH_VARIABLE: &str = "CHAT_LOOP_AGENT_DEPTH";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Origin {
    /// The directory in which the gateway, or `call`, runs.
    pub cwd: String,
    /// Random, and the same for the life of one client. `call` has none.
    pub client: Option<String>,
    /// How many agents stand between the person and this call.
    pub depth: u32,
}
