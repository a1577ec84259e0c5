//! Drives the real binary. A test that needs a program from outside is `#[ignore]`d, and `bin/test`,
//! which installs those, runs it.

#[macro_use]
mod harness;

mod apps;
mod bad_input;
mod builtins;
mod changing_lists;
mod claude;
mod clients;
mod commands;
mod conformance;
mod costs;
mod cut_short;
mod dropin;
mod entries;
mod eras;
mod forwarding;
mod http;
mod idle_sessions;
mod instructions;
mod later_build;
mod layering;
mod lifecycle;
mod listing;
mod login;
mod login_peers;
mod login_quirks;
mod mcp_registry;
mod only;
mod orphans;
mod overrides;
mod page;
mod paging;
mod peers;
mod pinning;
mod plain;
mod profiles;
mod real_dropin;
mod real_servers;
mod recall;
mod registry;
mod remote;
mod remote_network;
mod remote_peers;
mod remote_recovery;
mod resources;
mod sandbox;
mod search;
mod secret_store;
mod secrets;
mod server_requests;
mod setup;
mod sharing;
mod shipping;
// It needs a mount namespace.
#[cfg(target_os = "linux")]
mod storm;
mod switching;
mod tasks;
mod telemetry;
mod terminal;
mod text;
mod tracking;
mod tunnel;
mod upgrade;
mod watching;
