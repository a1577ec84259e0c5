//! The way from a client to its gateway or window: a pair of pipes, or HTTP with a connection for each message.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Write};
use std::net::{Shutdown, TcpStream};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Weak};
use std::thread;

use rustix::process::Signal;
use serde_json::Value;

use crate::harness::processes::Known;

/// Each message for the client, and `None` once the process has gone.
pub type Messages = Receiver<Option<String>>;

pub struct Link {
    pub process: Child,
    http: Option<Http>,
}

struct Http {
    address: String,
    /// The header line, for a client that has a session.
    session: Option<String>,
    messages: Sender<Option<String>>,
    /// The connections of a stateless client's calls, by id.
    calls: HashMap<u64, Weak<TcpStream>>,
}

impl Link {
    /// `on_spawn` hears of the pid before anything is read.
    pub fn open(mut command: Command, is_http: bool, on_spawn: impl FnOnce(i32)) -> (Self, Messages) {
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        on_spawn(process.id().cast_signed());
        let (mut output, (sender, messages)) =
            (BufReader::new(process.stdout.take().unwrap()), mpsc::channel());
        let http = is_http.then(|| whole_lines(&mut output).next()).flatten().map(|line| {
            let said: Value = serde_json::from_str(&line).unwrap();
            let url = said["url"].as_str().unwrap_or_else(|| panic!("{said}"));
            let address = url.split('/').nth(2).unwrap().to_owned();
            Http { address, session: None, messages: sender.clone(), calls: HashMap::new() }
        });
        thread::spawn(move || whole_lines(output).map(Some).chain([None]).try_for_each(|it| sender.send(it)));
        (Self { process, http }, messages)
    }

    /// A process that has gone shows in the messages, so a failure here needs no report.
    pub fn send(&mut self, line: String) {
        let _ = match &mut self.http {
            Some(http) => http.send(&line),
            None => self.process.stdin.as_mut().unwrap().write_all((line + "\n").as_bytes()),
        };
    }

    pub fn close(mut self) {
        if self.http.is_some()
            && let Some(gateway) = Known::of(self.process.id().cast_signed())
        {
            gateway.signal_if_alive(Signal::TERM);
        }
        // Waiting closes its input first.
        self.process.wait().unwrap();
    }
}

impl Http {
    fn send(&mut self, body: &str) -> io::Result<()> {
        let message: Value = serde_json::from_str(body).unwrap();
        let (method, params) = (message["method"].as_str().unwrap(), &message["params"]);
        let headers = match (&self.session, params["name"].as_str()) {
            (Some(session), _) => session.clone(),
            (None, Some(name)) => {
                format!("mcp-protocol-version: 2026-07-28\r\nmcp-method: {method}\r\nmcp-name: {name}\r\n")
            }
            (None, None) if method == "initialize" => String::new(),
            // A stateless client cancels a call by closing its connection.
            (None, None) => {
                let call = params["requestId"].as_u64().and_then(|id| self.calls.get(&id)?.upgrade());
                return call.map_or(Ok(()), |stream| stream.shutdown(Shutdown::Both));
            }
        };
        let stream = Arc::new(TcpStream::connect(&self.address)?);
        // As HTTP/1.0, so that a stream comes without chunks.
        let request = format!(
            "POST /mcp HTTP/1.0\r\nhost: {}\r\naccept: application/json, text/event-stream\r\n\
             content-type: application/json\r\ncontent-length: {}\r\n{headers}\r\n{body}",
            self.address,
            body.len()
        );
        (&*stream).write_all(request.as_bytes())?;
        if method == "initialize" {
            let mut lines = whole_lines(BufReader::new(&*stream));
            self.session = lines.find(|line| line.starts_with("mcp-session-id:"));
            return Ok(());
        }
        self.calls.retain(|_, stream| stream.strong_count() > 0);
        self.calls.extend(message["id"].as_u64().map(|id| (id, Arc::downgrade(&stream))));
        let messages = self.messages.clone();
        thread::spawn(move || pass_on(BufReader::new(&*stream), &messages));
        Ok(())
    }
}

/// Passes on the messages of one response. One that is cut short is left out.
fn pass_on(mut response: impl BufRead, messages: &Sender<Option<String>>) {
    let head = Vec::from_iter(whole_lines(&mut response).take_while(|line| line != "\r\n"));
    let len =
        head.iter().find_map(|line| line.strip_prefix("content-length: ")?.trim().parse::<usize>().ok());
    let send = |message| drop(messages.send(Some(message)));
    match len {
        Some(len) => {
            io::read_to_string(response).into_iter().filter(|it| len > 0 && it.len() == len).for_each(send)
        }
        None => {
            whole_lines(response).filter_map(|line| Some(line.strip_prefix("data: ")?.into())).for_each(send)
        }
    }
}

fn whole_lines(mut input: impl BufRead) -> impl Iterator<Item = String> {
    std::iter::from_fn(move || {
        let mut line = String::new();
        (input.read_line(&mut line).is_ok() && line.ends_with('\n')).then_some(line)
    })
}
