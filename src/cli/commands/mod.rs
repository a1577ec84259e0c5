//! One file for each command that does its work in this process, named as the user types it.
//!
//! `start`, `stop`, `pin` and the other commands that only send an operation have no file here: their work
//! is in `supervisor/commands/`.

pub mod add;
pub mod call;
pub mod capabilities;
pub mod completions;
pub mod doctor;
pub mod events;
pub mod import;
pub mod install;
pub mod logs;
pub mod man;
pub mod mcp;
pub mod ps;
pub mod reload;
pub mod run;
pub mod schema;
pub mod search;
pub mod secret;
pub mod service;
pub mod set;
pub mod setup;
pub mod supervise;
pub mod tools;
pub mod tunnel;
pub mod uninstall;
pub mod update;
