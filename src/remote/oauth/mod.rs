//! OAuth as MCP uses it. It accepts what the official SDKs accept of a provider, and sends every request through
//! the entry's own HTTP client.
//!
//! `discovery` finds the `provider`, `registration` makes a `client` there, `browser` gets the user's consent, and
//! `grant` obtains tokens. The `store` keeps them, and `tokens` renews them for the bridge.

mod assertion;
pub mod browser;
pub mod challenge;
pub mod client;
pub mod discovery;
mod exchange;
pub mod grant;
pub mod provider;
pub mod registration;
pub mod store;
pub mod tokens;
