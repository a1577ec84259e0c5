//! Metrics, as Prometheus reads them, and traces, as OpenTelemetry's own classes decode them.

mod metrics;
mod traces;
