//! The Claude CLI's permission modes, and which of them a caller may choose under the mode that the user has
//! set.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "camelCase")]
#[value(rename_all = "camelCase")]
pub enum Mode {
    Plan,
    DontAsk,
    #[default]
    #[serde(alias = "manual")]
    #[value(alias = "manual")]
    Default,
    AcceptEdits,
    Auto,
    BypassPermissions,
}

impl Mode {
    pub fn named(name: &str) -> Option<Self> {
        clap::ValueEnum::from_str(name, false).ok()
    }

    /// Whether this mode allows nothing that `ceiling` would not allow.
    pub fn is_within(self, ceiling: Self) -> bool {
        self == ceiling || self.rank() < ceiling.rank()
    }

    /// `plan` may ask and `dontAsk` may edit what a rule allows, so neither is within the other.
    fn rank(self) -> u8 {
        match self {
            Self::Plan | Self::DontAsk => 0,
            Self::Default => 1,
            Self::AcceptEdits => 2,
            Self::Auto => 3,
            Self::BypassPermissions => 4,
        }
    }
}

impl fmt::Display for Mode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
