//! Where a call comes from. A server whose entry has `tell_caller` receives this in `_meta`.

use schemars::JsonSchema;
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
    /// What the caller's profile asks for.
    #[serde(default, skip_serializing_if = "ResultFormat::is_default")]
    pub format: ResultFormat,
}

/// What the text block of a built-in tool's result holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
pub enum ResultFormat {
    /// The same as `structuredContent`.
    #[default]
    Json,
    /// The output as it is, and one line for the rest.
    Text,
}

impl ResultFormat {
    fn is_default(&self) -> bool {
        *self == Self::default()
    }
}
