//! Writes this program's `tracing` events to `events.jsonl`, one flat JSON object each.

use std::fmt;
use std::sync::Mutex;
use std::time::SystemTime;

use serde_json::{Map, Value};
use tracing::field::{Field, Visit};
use tracing::{Event, Metadata, Subscriber};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

use crate::log_file::LogFile;
use crate::state_dir::StateDir;

const MAX_FILE_LEN: u64 = 2 << 20;

/// Only the holder of the supervisor's lock may call this.
pub fn record_to(state: &StateDir) {
    let log = EventLog(Mutex::new(LogFile::new(state.events(), MAX_FILE_LEN)));
    let _ = tracing::subscriber::set_global_default(tracing_subscriber::registry().with(log));
}

struct EventLog(Mutex<LogFile>);

impl<S: Subscriber> Layer<S> for EventLog {
    fn enabled(&self, metadata: &Metadata<'_>, _: Context<'_, S>) -> bool {
        metadata.target().starts_with(env!("CARGO_CRATE_NAME"))
    }

    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let mut fields = Fields(Map::new());
        fields.put("version", 1);
        fields.put("time", humantime::format_rfc3339_millis(SystemTime::now()).to_string());
        event.record(&mut fields);
        if let Ok(mut file) = self.0.lock() {
            file.append(format!("{}\n", Value::Object(fields.0)).as_bytes());
        }
    }
}

struct Fields(Map<String, Value>);

impl Fields {
    fn put(&mut self, name: &str, value: impl Into<Value>) {
        self.0.insert(if name == "message" { "event" } else { name }.into(), value.into());
    }
}

impl Visit for Fields {
    fn record_u64(&mut self, field: &Field, value: u64) {
        self.put(field.name(), value);
    }

    fn record_str(&mut self, field: &Field, value: &str) {
        self.put(field.name(), value);
    }

    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        self.put(field.name(), format!("{value:?}"));
    }
}
