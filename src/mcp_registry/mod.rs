//! The MCP registry: finds a server's `server.json`, and turns that into the keys of an entry.
//!
//! A [`Source`] gives a [`Server`]. A [`Recipe`] is one way to run it, and has a [`Question`] for each input. With the
//! answers it makes the keys, which [`rewrite`] puts into an entry and [`preview`] shows. Only `api` and `source` do I/O.
//!
//! A publisher is a stranger. Their text never becomes a reference, a program's name or a shell's input.

mod api;
mod input;
mod package;
mod preview;
mod recipe;
pub mod rewrite;
mod server_json;
mod source;
mod value;

pub use self::api::Registry;
pub use self::input::Question;
pub use self::preview::preview;
pub use self::recipe::Recipe;
pub use self::server_json::Server;
pub use self::source::Source;
pub use self::value::Value;
