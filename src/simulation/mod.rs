//! A seeded simulation of gateways and the supervisor together. `docs/simulation.md` says how to run it.
//!
//! The cores are the real ones. [`gateway`], [`instance`] and [`run`] stand in for their drivers, and [`client`] and
//! [`server`] for their peers. These parts reach each other only through the [`pipes`] and the [`clock`] of one
//! [`machine`]. A [`round`] makes calls, has [`inject`] disturb them, and lets the [`world`] come to rest, while the
//! [`ledger`] and [`waiters`] check each [`invariant`].
//!
//! A round must depend on its seed alone. So nothing here may do I/O, use a randomly seeded hash map, or take a random
//! number or the time from anywhere but the [`clock`].

mod bug;
mod client;
mod clock;
mod event;
mod fault_kind;
mod gateway;
mod inject;
mod instance;
mod invariant;
mod ledger;
mod machine;
mod peers;
mod pipes;
mod registry;
mod round;
mod run;
mod server;
mod supervisor;
mod tally;
mod tests;
mod waiters;
mod world;
