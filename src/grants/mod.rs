//! What a user allows a sandboxed server, as data. `sandbox` enforces it.

mod explainer;
mod network;
mod policy;
mod refusal;

pub use self::explainer::Explainer;
pub use self::network::{HostRule, Network};
pub use self::policy::{Grants, MAX_ABI_VARIABLE, Policy};
pub use self::refusal::Refusal;
