//! The thread that sends spans to the collector. It alone ever waits for the network.

use std::time::{Duration, Instant, SystemTime};
use std::{io, thread};

use bytes::Bytes;
use prost::Message;
use reqwest::Client;
use reqwest::header::{CONTENT_TYPE, RETRY_AFTER};
use tokio::time::{sleep, timeout};

use super::collector::{Collector, Encoding};
use super::spans::{self, Transport};
use crate::audit::record::Record;
use crate::audit::{Outlet, Tap};
use crate::http_client::backoff::{self, Backoff};
use crate::loopback::is_loopback;
use crate::mcp::json;
use crate::{http_client, stderr};

/// The statuses after which OTLP allows the same export again.
const RETRYABLE: [u16; 4] = [429, 502, 503, 504];

struct Exporter {
    collector: Collector,
    transport: Transport,
    /// Made for the first export, which many windows never have.
    client: Option<Client>,
}

pub fn start(collector: Collector, transport: Transport) -> io::Result<Tap> {
    let (tap, outlet) = Tap::open();
    thread::Builder::new().spawn(move || Exporter { collector, transport, client: None }.run(&outlet))?;
    Ok(tap)
}

impl Exporter {
    /// Logs only the first of the failures in a row.
    fn run(mut self, outlet: &Outlet) -> io::Result<()> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let (mut is_failing, limit) = (false, self.collector.timeout);
        while let Some(records) = outlet.next_batch() {
            let exported = runtime.block_on(async { timeout(limit, self.export(&records)).await });
            let failure =
                exported.unwrap_or_else(|_| Err(format!("it has taken none within {limit:?}"))).err();
            if let Some(why) = failure.as_ref().filter(|_| !is_failing) {
                stderr::log(format!(
                    "chatloop-tools: traces for {} are dropped: {why}",
                    self.collector.origin()
                ));
            }
            is_failing = failure.is_some();
        }
        // A name lookup that hangs must not hold up the exit.
        runtime.shutdown_background();
        Ok(())
    }

    async fn export(&mut self, records: &[Record]) -> Result<(), String> {
        let spans = spans::of_batch(records, self.transport, (Instant::now(), SystemTime::now()));
        let (content_type, body) = match self.collector.encoding {
            Encoding::Protobuf => ("application/x-protobuf", Bytes::from(spans.encode_to_vec())),
            Encoding::Json => ("application/json", Bytes::from(json::text(&spans))),
        };
        let (client, url) = (self.client()?, &self.collector.url);
        let mut backoff = Backoff::between(Duration::from_millis(250), Duration::from_secs(4));
        loop {
            let request = client.post(url.clone()).header(CONTENT_TYPE, content_type).body(body.clone());
            let response = request.send().await.map_err(|error| http_client::cause(&error))?;
            let status = response.status();
            if !RETRYABLE.contains(&status.as_u16()) {
                return if status.is_success() { Ok(()) } else { Err(format!("it answers {status}")) };
            }
            let asked = response.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok());
            sleep(backoff.pause().max(backoff::retry_after(asked.unwrap_or_default(), SystemTime::now())))
                .await;
        }
    }

    fn client(&mut self) -> Result<Client, String> {
        if let Some(client) = &self.client {
            return Ok(client.clone());
        }
        let Collector { url, headers, .. } = &self.collector;
        let client = http_client::client(|builder| {
            // The runtime stands still between exports, and would not see that the collector has closed a connection.
            let builder = builder.default_headers(headers.clone()).pool_max_idle_per_host(0);
            if url.host().is_some_and(|host| is_loopback(&host)) { builder.no_proxy() } else { builder }
        });
        Ok(self.client.insert(client.map_err(|fault| fault.to_string())?).clone())
    }
}
