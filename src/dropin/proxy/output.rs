//! All that a proxy can do to the outside. No method waits.

use std::time::SystemTime;

use super::record::Record;
use crate::audit::record::Record as AuditRecord;
use crate::audit::trace::Ids;

pub trait Output {
    fn send_to_client(&mut self, bytes: &[u8]);

    /// Takes whole lines.
    fn send_to_server(&mut self, lines: &[u8]);

    /// Starts a process once the last one has gone. `Proxy::on_started` or `Proxy::on_exit` follows. Only
    /// clients with equal `terms` may share the process.
    fn start_server(&mut self, terms: &str);

    /// `Proxy::on_exit` follows.
    fn stop_server(&mut self);

    /// Every later process is to be private, since the client's roots differ from those of the shared one.
    fn stop_sharing(&mut self);

    /// Adds to the server's log.
    fn log(&mut self, text: &str);

    fn audit(&mut self, record: AuditRecord);

    /// New ids for the trace of a call; `None` while traces are off.
    fn trace_ids(&self) -> Option<Ids> {
        None
    }

    /// The record for this kind of client, or an empty one. Later calls of [`Self::save_record`] replace it.
    fn load_record(&mut self, kind: &str) -> Record;

    fn save_record(&mut self, record: &Record);

    fn time_of_day(&self) -> SystemTime;
}

/// Sends the client a message that the proxy has composed.
pub fn tell_client(out: &mut impl Output, message: String) {
    out.send_to_client((message + "\n").as_bytes());
}

/// Sends the server a message that the proxy has composed.
pub fn tell_server(out: &mut impl Output, message: String) {
    out.send_to_server((message + "\n").as_bytes());
}
