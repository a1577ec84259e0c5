//! The transitions of a session, and what holds under any order of events.

mod calls;
mod fixture;
mod properties;
mod server_requests;
mod subscriptions;
