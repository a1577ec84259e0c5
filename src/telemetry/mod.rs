//! Metrics and traces, under the names of OpenTelemetry's conventions for MCP. Neither is on the path of a call.
//!
//! [`metrics`] counts the lines of the audit log and the event log when it is scraped, so it knows the calls of all
//! clients. For traces, the [`exporter`] makes [`spans`] of the records that this process adds to the audit log, and
//! sends them to a [`collector`].

mod collector;
mod error_type;
mod exporter;
pub mod metrics;
mod otlp;
mod spans;

use self::collector::Collector;
pub use self::spans::Transport;
use crate::audit::Tap;
use crate::config::store;
use crate::fault::Result;
use crate::process::out_of_resources;
use crate::state_dir::StateDir;
use crate::stderr;

/// Starts the exporter if traces are on. A mistake in their settings is logged, and keeps no client from its tools.
pub fn start_traces(state: &StateDir, transport: Transport) -> Option<Tap> {
    let start = |collector| exporter::start(collector, transport).map_err(out_of_resources);
    let started = chosen_collector(state).and_then(|collector| collector.map(start).transpose());
    started.inspect_err(|fault| stderr::log(format!("chatloop-tools: traces are off, since {fault}"))).ok()?
}

/// In words, where this process would send traces. `None` while they are off.
pub fn describe_traces(state: &StateDir) -> Option<Result<String>> {
    store::load_settings(state).ok().filter(|settings| settings.traces)?;
    Some(collector_of_this_process().map(|collector| format!("exported to {}", collector.origin())))
}

fn chosen_collector(state: &StateDir) -> Result<Option<Collector>> {
    store::load_settings(state)?.traces.then(collector_of_this_process).transpose()
}

fn collector_of_this_process() -> Result<Collector> {
    Collector::from_variables(|name| std::env::var(name).ok())
}
