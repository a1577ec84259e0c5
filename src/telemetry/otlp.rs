//! The messages of an OTLP export, with only the fields that are sent. Each can be written as protobuf or as JSON.

use prost::Message;
use serde::{Serialize, Serializer};

pub const KIND_SERVER: i32 = 2;
pub const KIND_CLIENT: i32 = 3;
pub const STATUS_ERROR: i32 = 2;

#[derive(Message, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ExportRequest {
    #[prost(message, repeated, tag = 1)]
    resource_spans: Vec<ResourceSpans>,
}

impl ExportRequest {
    /// `resource` describes the process that has made the spans.
    pub fn new(resource: Vec<KeyValue>, spans: Vec<Span>) -> Self {
        let scope = Scope { name: env!("CARGO_PKG_NAME").into(), version: env!("CARGO_PKG_VERSION").into() };
        let (resource, scope_spans) = (Resource { attributes: resource }, vec![ScopeSpans { scope, spans }]);
        Self { resource_spans: vec![ResourceSpans { resource, scope_spans }] }
    }
}

#[derive(Message, Serialize)]
#[serde(rename_all = "camelCase")]
struct ResourceSpans {
    #[prost(message, required, tag = 1)]
    resource: Resource,
    #[prost(message, repeated, tag = 2)]
    scope_spans: Vec<ScopeSpans>,
}

#[derive(Message, Serialize)]
struct Resource {
    #[prost(message, repeated, tag = 1)]
    attributes: Vec<KeyValue>,
}

#[derive(Message, Serialize)]
struct ScopeSpans {
    #[prost(message, required, tag = 1)]
    scope: Scope,
    #[prost(message, repeated, tag = 2)]
    spans: Vec<Span>,
}

#[derive(Message, Serialize)]
struct Scope {
    #[prost(string, tag = 1)]
    name: String,
    #[prost(string, tag = 2)]
    version: String,
}

#[derive(Message, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Span {
    #[prost(bytes = "vec", tag = 1)]
    #[serde(serialize_with = "as_hex")]
    pub trace_id: Vec<u8>,
    #[prost(bytes = "vec", tag = 2)]
    #[serde(serialize_with = "as_hex")]
    pub span_id: Vec<u8>,
    #[prost(string, tag = 3)]
    pub trace_state: String,
    /// Empty for the root of a trace.
    #[prost(bytes = "vec", tag = 4)]
    #[serde(serialize_with = "as_hex")]
    pub parent_span_id: Vec<u8>,
    #[prost(string, tag = 5)]
    pub name: String,
    #[prost(int32, tag = 6)]
    pub kind: i32,
    #[prost(fixed64, tag = 7)]
    #[serde(serialize_with = "as_text")]
    pub start_time_unix_nano: u64,
    #[prost(fixed64, tag = 8)]
    #[serde(serialize_with = "as_text")]
    pub end_time_unix_nano: u64,
    #[prost(message, repeated, tag = 9)]
    pub attributes: Vec<KeyValue>,
    #[prost(message, required, tag = 15)]
    pub status: Status,
}

#[derive(Message, Serialize)]
pub struct Status {
    #[prost(int32, tag = 3)]
    pub code: i32,
}

#[derive(Message, Serialize)]
pub struct KeyValue {
    #[prost(string, tag = 1)]
    key: String,
    #[prost(message, required, tag = 2)]
    value: AnyValue,
}

impl KeyValue {
    pub fn new(key: &str, text: &str) -> Self {
        Self { key: key.into(), value: AnyValue { string_value: text.into() } }
    }
}

#[derive(Message, Serialize)]
#[serde(rename_all = "camelCase")]
struct AnyValue {
    #[prost(string, required, tag = 1)]
    string_value: String,
}

fn as_hex<S: Serializer>(id: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&hex::encode(id))
}

fn as_text<S: Serializer>(number: &u64, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(number)
}
