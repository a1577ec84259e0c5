//! What the user has configured: entries, profiles, and the environment that an entry describes.
//!
//! This module reads and writes files. It starts no process.

mod assignment;
pub mod borrowed;
pub mod builtin;
pub mod caller;
pub mod entry;
pub mod env_file;
pub mod environment;
pub mod instance_id;
pub mod origin;
pub mod prefix;
pub mod profile;
pub mod ready;
pub mod references;
pub mod remote;
pub mod resolve;
pub mod sandbox;
pub mod search_path;
pub mod settings;
pub mod store;
pub mod template;
pub mod text_file;
mod toml_file;
mod values;
pub mod variables;
pub mod watch;
