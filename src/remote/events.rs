//! Reads a stream of server-sent events in bounded memory.

use std::cell::Cell;
use std::io;
use std::rc::Rc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::LocalBoxStream;
use reqwest::Response;
use sse_stream::{Sse, SseByteStream};

use crate::mcp::MAX_MESSAGE;

const MAX_RETRY: Duration = Duration::from_secs(60);

/// The event after which a stream that has ended is resumed, and the pause that the server asked for.
#[derive(Clone, Default)]
pub struct ResumePoint {
    pub last_id: Option<String>,
    pub retry: Option<Duration>,
}

pub struct Events {
    stream: LocalBoxStream<'static, Result<Sse, sse_stream::Error>>,
    /// The number of bytes received since the last complete event.
    pending: Rc<Cell<usize>>,
    pub resume_point: ResumePoint,
}

impl Events {
    pub fn new(response: Response, resume_point: ResumePoint) -> Self {
        let pending = Rc::new(Cell::new(0));
        let counted = pending.clone();
        let bytes = response.bytes_stream().map(move |chunk| {
            let chunk = chunk.map_err(io::Error::other)?;
            counted.update(|count| count + chunk.len());
            if counted.get() > MAX_MESSAGE {
                Err(io::Error::from(io::ErrorKind::FileTooLarge))
            } else {
                Ok(chunk)
            }
        });
        Self { stream: SseByteStream::new(bytes).boxed_local(), pending, resume_point }
    }

    /// Returns the type and the data of the next event that has data, or `None` once the stream has ended or
    /// broken.
    pub async fn next(&mut self) -> Option<(String, String)> {
        loop {
            let Sse { event, data, id, retry } = self.stream.next().await?.ok()?;
            self.pending.set(0);
            let ResumePoint { last_id, retry: pause } = &mut self.resume_point;
            *last_id = id.or(last_id.take());
            *pause = retry.map(|millis| Duration::from_millis(millis).min(MAX_RETRY)).or(*pause);
            if let Some(data) = data.filter(|data| !data.trim().is_empty()) {
                return Some((event.unwrap_or("message".into()), data));
            }
        }
    }

    pub fn has_overflowed(&self) -> bool {
        self.pending.get() > MAX_MESSAGE
    }
}
