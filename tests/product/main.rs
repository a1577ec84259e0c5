//! Drives the real binary. A test that needs a program from outside is `#[ignore]`d, and `bin/test`,
//! which installs those, runs it.

mod bad_input;
mod builtins;
mod changing_lists;
mod claude;
mod clients;
mod commands;
mod conformance;
mod cut_short;
mod eras;
mod forwarding;
mod harness;
mod http;
mod layering;
mod lifecycle;
mod listing;
mod login;
mod orphans;
mod peers;
mod plain;
mod profiles;
mod real_servers;
mod registry;
mod remote;
mod remote_peers;
mod resources;
mod search;
mod server_requests;
mod sharing;
mod shipping;
mod storm;
mod switching;
mod terminal;
mod tunnel;
mod upgrade;
mod watching;
