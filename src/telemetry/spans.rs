//! Makes spans of audit records. A record holds no argument, no URI and no message of a server, so no span does.

use std::time::{Instant, SystemTime};

use super::error_type::error_type;
use super::otlp::{ExportRequest, KIND_CLIENT, KIND_SERVER, KeyValue, STATUS_ERROR, Span, Status};
use crate::audit::record::Record;
use crate::mcp::json;

/// How this process is reached by its clients.
#[derive(Clone, Copy, PartialEq)]
pub enum Transport {
    Stdio,
    Http,
}

/// `clock` is one moment, by the clock of the records and by the time of day.
pub fn of_batch(records: &[Record], transport: Transport, clock: (Instant, SystemTime)) -> ExportRequest {
    let nanos = |at: Instant| {
        (clock.1 - (clock.0 - at)).duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_nanos()
            as u64
    };
    let service = [("service.name", env!("CARGO_PKG_NAME")), ("service.version", env!("CARGO_PKG_VERSION"))];
    let spans = records.iter().flat_map(|record| of_call(record, transport, nanos));
    ExportRequest::new(service.map(|(key, text)| KeyValue::new(key, text)).into(), spans.collect())
}

/// The span in which the client was served, and within it the one in which a gateway called the server.
fn of_call(record: &Record, transport: Transport, nanos: impl Fn(Instant) -> u64) -> Vec<Span> {
    let Some(trace) = &record.trace else { return Vec::new() };
    let span =
        |kind, (id, parent): (u64, Option<u64>), began, name: Option<&str>, own: &[(&str, Option<&str>)]| {
            let error = error_type(&record.outcome.to_string(), record.outcome.code());
            let code = record.outcome.code().map(|code| code.to_string());
            let name_for = |method| name.filter(|_| record.method == method);
            let (tool, prompt) = (name_for("tools/call"), name_for("prompts/get"));
            let shared = [
                ("mcp.method.name", Some(record.method)),
                ("gen_ai.operation.name", (record.method == "tools/call").then_some("execute_tool")),
                ("gen_ai.tool.name", tool),
                ("gen_ai.prompt.name", prompt),
                ("error.type", error.as_deref()),
                ("rpc.response.status_code", code.as_deref()),
                ("chatloop.tool", record.server.as_ref().map(|id| id.as_str())),
            ];
            Span {
                trace_id: trace.ids.trace.to_be_bytes().into(),
                span_id: id.to_be_bytes().into(),
                trace_state: trace.state.clone().unwrap_or_default(),
                parent_span_id: parent.map(|parent| parent.to_be_bytes().into()).unwrap_or_default(),
                name: tool
                    .or(prompt)
                    .map_or(record.method.into(), |name| format!("{} {name}", record.method)),
                kind,
                start_time_unix_nano: nanos(began),
                end_time_unix_nano: nanos(record.ended),
                attributes: shared
                    .iter()
                    .chain(own)
                    .filter_map(|&(key, text)| Some(KeyValue::new(key, text?)))
                    .collect(),
                status: Status { code: if error.is_some() { STATUS_ERROR } else { 0 } },
            }
        };
    let (client, is_http) = (json::string(&record.client), transport == Transport::Http);
    let of_client = [
        ("jsonrpc.request.id", trace.request_id.as_deref()),
        ("mcp.protocol.version", trace.revision.as_deref()),
        ("network.transport", Some(if is_http { "tcp" } else { "pipe" })),
        ("network.protocol.name", is_http.then_some("http")),
        ("chatloop.client", client.as_deref()),
    ];
    let (serving, calling) = (trace.ids.server_span, trace.ids.client_span);
    let own_name = record.name.as_deref().and_then(json::string);
    let inner =
        trace.sent.map(|sent| span(KIND_CLIENT, (calling, Some(serving)), sent, own_name.as_deref(), &[]));
    let outer = span(KIND_SERVER, (serving, trace.parent), record.began, trace.name.as_deref(), &of_client);
    [outer].into_iter().chain(inner).collect()
}
