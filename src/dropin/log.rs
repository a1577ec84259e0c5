//! The server's standard error, which goes to the client as it is and to the log without secrets.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::oneshot;
use tokio::time::timeout;

use crate::grants::Policy;
use crate::secrets::Cuts;
use crate::server_log::{MAX_LINE, ServerLog};
use crate::stream::Chunk;

const LAST_WORDS_TIMEOUT: Duration = Duration::from_millis(200);

#[derive(Clone)]
pub struct Log(Arc<Mutex<ServerLog>>);

impl Log {
    pub fn new(folder: PathBuf, secrets: &[String], sandbox: Option<&Policy>) -> Self {
        Self(Arc::new(ServerLog::new(&folder, secrets).explaining(sandbox).into()))
    }

    /// From now on, these are the secrets that the log leaves out.
    pub fn redact(&self, secrets: &[String]) {
        self.0.lock().set_secrets(secrets);
    }

    pub fn write(&self, text: &[u8]) {
        self.0.lock().write(text);
    }

    pub fn overhear(&self, messages: &Chunk) {
        self.0.lock().overhear(messages);
    }

    pub fn tail(&self) -> String {
        self.0.lock().tail()
    }

    /// `cuts` says whether `unlogged` starts within a line.
    fn write_lines(&self, unlogged: &mut Vec<u8>, cuts: &mut Cuts) {
        // A secret is found best if it is whole, so the log takes whole lines.
        let whole = memchr::memrchr(b'\n', unlogged).map_or(0, |at| at + 1);
        let at_end = unlogged.len() - whole > MAX_LINE;
        let end = if at_end { unlogged.len() } else { whole };
        if end > 0 {
            self.0.lock().write_cut(unlogged.drain(..end).as_slice(), Cuts { at_end, ..*cuts });
            cuts.at_start = at_end;
        }
    }
}

/// Copies a pipe to standard error. It has a thread of its own, so a client that does not read holds up only the writer
/// of that pipe, as it would directly.
pub struct Copier(oneshot::Receiver<()>);

impl Copier {
    pub fn spawn(pipe: OwnedFd, log: Option<Log>) -> io::Result<Self> {
        let (done, ended) = oneshot::channel();
        thread::Builder::new().spawn(move || {
            copy(pipe.into(), log);
            drop(done);
        })?;
        Ok(Self(ended))
    }

    /// Waits a moment for the end of the pipe, which the server's descendants may hold open.
    pub async fn finish(self) {
        let _ = timeout(LAST_WORDS_TIMEOUT, self.0).await;
    }
}

fn copy(mut pipe: File, log: Option<Log>) {
    let (mut buffer, mut unlogged, mut cuts) = ([0; 8 << 10], Vec::new(), Cuts::default());
    while let Ok(len @ 1..) = pipe.read(&mut buffer) {
        let _ = io::stderr().write_all(&buffer[..len]);
        if let Some(log) = &log {
            unlogged.extend_from_slice(&buffer[..len]);
            log.write_lines(&mut unlogged, &mut cuts);
        }
    }
    log.iter().for_each(|log| log.0.lock().write_cut(&unlogged, cuts));
}
