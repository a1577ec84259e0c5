//! Metrics in Prometheus's text format. They count from the start of this process, as a scraper expects of a counter.

use std::collections::HashSet;
use std::time::SystemTime;

use prometheus::core::Collector;
use prometheus::{HistogramOpts, HistogramVec, IntCounterVec, IntGaugeVec, Opts, Registry, TextEncoder};
use serde::Deserialize;

use super::error_type::error_type;
use crate::audit::line::{Kind, Line};
use crate::catalog::Catalog;
use crate::catalog::entry::CatalogEntry;
use crate::log_tail::Tail;
use crate::mcp::json;
use crate::server_id::ServerId;
use crate::state_dir::StateDir;

const SERVER_LABEL: &str = "chatloop_tool";
const CALL_LABELS: [&str; 5] =
    ["mcp_method_name", SERVER_LABEL, "gen_ai_tool_name", "gen_ai_prompt_name", "error_type"];
/// In seconds, as the conventions advise.
const BOUNDS: [f64; 14] = [0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1.0, 2.0, 5.0, 10.0, 30.0, 60.0, 120.0, 300.0];
/// Beyond this many sets of labels, a call is counted without its name and the type of its error.
const MAX_SERIES: usize = 2000;

/// What one server costs at the moment of a scrape.
pub struct Usage {
    pub server: ServerId,
    pub processes: usize,
    pub clients: usize,
    pub memory_bytes: u64,
}

/// What a scraper may learn of.
pub struct Scope<'a> {
    pub catalog: &'a Catalog,
    /// Whether its token is only for what the catalog offers.
    pub is_limited: bool,
}

impl Scope<'_> {
    fn has_server(&self, id: &ServerId) -> bool {
        let is_offered = |entry: &CatalogEntry| !entry.tools.is_empty() || !entry.prompts.is_empty();
        !self.is_limited || self.catalog.entry(id).is_some_and(|entry| is_offered(entry))
    }

    fn lists(&self, id: &ServerId, name: &str) -> bool {
        let mut items =
            self.catalog.entry(id).into_iter().flat_map(|entry| entry.tools.iter().chain(&entry.prompts));
        items.any(|item| json::string(&item.own_name).is_some_and(|own| own == name))
    }

    fn has_call(&self, call: &Kind) -> bool {
        let is_offered =
            |id| self.has_server(id) && call.name.as_ref().is_none_or(|name| self.lists(id, name));
        !self.is_limited || call.server.as_ref().is_some_and(is_offered)
    }
}

pub struct Metrics {
    state: StateDir,
    since: SystemTime,
    /// The audit log and the event log. They are opened for the first scrape, which may never come.
    logs: Option<[Tail; 2]>,
    registry: Registry,
    calls: Calls,
    lives: Lives,
    /// Processes, clients and memory.
    gauges: [IntGaugeVec; 3],
}

struct Calls {
    durations: HistogramVec,
    series: HashSet<[String; 5]>,
}

struct Lives {
    starts: IntCounterVec,
    crashes: IntCounterVec,
    restarts: IntCounterVec,
    /// The instances whose last process has crashed.
    crashed: HashSet<(ServerId, Option<String>)>,
}

fn registered<C: Collector + Clone + 'static>(registry: &Registry, metric: prometheus::Result<C>) -> C {
    let metric = metric.expect("its names are valid");
    registry.register(Box::new(metric.clone())).expect("its name is its own");
    metric
}

impl Metrics {
    pub fn new(state: StateDir) -> Self {
        let registry = Registry::new();
        let counter =
            |name, help| registered(&registry, IntCounterVec::new(Opts::new(name, help), &[SERVER_LABEL]));
        let gauge =
            |name, help| registered(&registry, IntGaugeVec::new(Opts::new(name, help), &[SERVER_LABEL]));
        let durations = HistogramOpts::new(
            "mcp_server_operation_duration_seconds",
            "How long the calls of all clients took.",
        );
        let durations =
            registered(&registry, HistogramVec::new(durations.buckets(BOUNDS.into()), &CALL_LABELS));
        let lives = Lives {
            starts: counter("chatloop_tool_starts_total", "Processes that were started."),
            crashes: counter("chatloop_tool_crashes_total", "Processes that ended without being asked to."),
            restarts: counter(
                "chatloop_tool_restarts_total",
                "Processes that were started in place of a crashed one.",
            ),
            crashed: HashSet::new(),
        };
        let gauges = [
            gauge("chatloop_tool_processes", "Copies of the server that run."),
            gauge("chatloop_tool_clients", "Gateways and windows that have the server open."),
            gauge("chatloop_tool_memory_bytes", "Memory of the server's process trees."),
        ];
        let calls = Calls { durations, series: HashSet::new() };
        Self { state, since: SystemTime::now(), logs: None, registry, calls, lives, gauges }
    }

    /// Counts what is new in the logs, and returns all metrics.
    pub fn scrape(&mut self, scope: &Scope, servers: impl Iterator<Item = Usage>) -> String {
        let [audit, events] =
            self.logs.get_or_insert_with(|| [self.state.audit(), self.state.events()].map(Tail::new));
        audit.read(|text| {
            if let Some(line) = Line::parse(text, self.since).filter(|line| scope.has_call(&line.kind)) {
                self.calls.count(scope, &line);
            }
        });
        events.read(|text| _ = self.lives.count(scope, text, self.since));
        self.gauges.iter().for_each(IntGaugeVec::reset);
        for usage in servers.filter(|usage| scope.has_server(&usage.server)) {
            let label = [usage.server.as_str()];
            let values = [usage.processes as i64, usage.clients as i64, usage.memory_bytes as i64];
            self.gauges
                .iter()
                .zip(values)
                .for_each(|(gauge, value)| gauge.with_label_values(&label).add(value));
            // A counter that first appears at 1 shows no increase.
            for counter in [&self.lives.starts, &self.lives.crashes, &self.lives.restarts] {
                counter.with_label_values(&label);
            }
        }
        TextEncoder::new().encode_to_string(&self.registry.gather()).expect("memory can be written")
    }
}

impl Calls {
    /// Clients choose the names that they call, so a name is a label only if it is listed, or once it has succeeded.
    fn count(&mut self, scope: &Scope, Line { took, kind, .. }: &Line) {
        let labels = |name: Option<&str>, error: Option<&str>| {
            let name_for = |method| name.filter(|_| kind.method == method);
            let server = kind.server.as_ref().map(ServerId::as_str);
            [Some(kind.method.as_str()), server, name_for("tools/call"), name_for("prompts/get"), error]
                .map(|label| label.unwrap_or_default().to_owned())
        };
        let error = error_type(&kind.outcome, kind.code);
        let is_known = |name: &&str| {
            error.is_none()
                || self.series.contains(&labels(Some(name), None))
                || kind.server.as_ref().is_some_and(|id| scope.lists(id, name))
        };
        let mut series = labels(kind.name.as_deref().filter(is_known), error.as_deref());
        if self.series.len() >= MAX_SERIES && !self.series.contains(&series) {
            series = labels(None, error.is_some().then_some("_OTHER"));
        }
        self.durations.with_label_values(&series).observe(took.as_secs_f64());
        self.series.insert(series);
    }
}

impl Lives {
    /// `None` for a line of the event log that does not count.
    fn count(&mut self, scope: &Scope, text: &str, since: SystemTime) -> Option<()> {
        #[derive(Deserialize)]
        struct Event<'a> {
            time: &'a str,
            event: &'a str,
            tool: ServerId,
            instance: Option<String>,
        }
        let Event { time, event, tool, instance } = serde_json::from_str(text).ok()?;
        humantime::parse_rfc3339(time).ok().filter(|&time| time >= since && scope.has_server(&tool))?;
        let (label, instance) = ([tool.as_str()], (tool.clone(), instance));
        match event {
            "spawned" => {
                self.starts.with_label_values(&label).inc();
                self.restarts.with_label_values(&label).inc_by(self.crashed.remove(&instance).into());
            }
            "crashed" => {
                self.crashes.with_label_values(&label).inc();
                self.crashed.insert(instance);
            }
            _ => return None,
        }
        Some(())
    }
}
