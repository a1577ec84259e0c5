//! Runs a [`Proxy`] on the client's streams, until the client has gone and so has the server's tree.

use std::future::pending;
use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use rustix::process::Signal;
use serde_json::json;
use tokio::sync::{mpsc, oneshot};
use tokio::time::sleep_until;

use super::effects::Effects;
use super::event::Event;
use super::link::Link;
use super::proxy::Proxy;
use crate::audit;
use crate::config::entry::Share;
use crate::control::frame::Ending;
use crate::control::window::{Order, Report};
use crate::fault::Code;
use crate::io::Reader;
use crate::os::posix;
use crate::process::{Exit, Stop};
use crate::receipt::State;

/// How long calls may still finish after the end of input, as when requests are piped in, and how long their replies
/// then wait to be read.
const LINGER: Duration = Duration::from_secs(60);
/// How long a silent server with no call open gets to exit by itself, while its client still listens. It may have yet to
/// finish starting, and a client that will not wait sends a signal.
const EXIT_TIMEOUT: Duration = Duration::from_secs(20);
/// How long a client that has sent a signal gets to read what is left.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(2);
/// While a stream is not being read, nothing announces that there is room again or that the client has gone.
const POLL_INTERVAL: Duration = Duration::from_millis(20);

enum Client {
    Sending(Reader),
    /// Its input has ended, and it may still read replies until then.
    Reading {
        until: Instant,
        /// When the server last wrote, or had a call open.
        last_work: Instant,
    },
    Gone,
}

/// A command that waits for the effect of its order.
struct Waiter {
    order: Order,
    /// How many processes had been asked for when the order came.
    starts: u64,
    reply: oneshot::Sender<Report>,
}

pub struct Driver {
    proxy: Proxy,
    effects: Effects,
    client: Client,
    events: mpsc::UnboundedReceiver<Event>,
    waiters: Vec<Waiter>,
    trees_gone: u64,
    is_signalled: bool,
    exit_code: u8,
}

impl Driver {
    pub fn new(input: Reader, effects: Effects, events: mpsc::UnboundedReceiver<Event>) -> Self {
        let proxy = Proxy::new(effects.setup.id.clone(), effects.setup.is_eager);
        let client = Client::Sending(input);
        Self {
            proxy,
            effects,
            client,
            events,
            waiters: Vec::new(),
            trees_gone: 0,
            is_signalled: false,
            exit_code: 0,
        }
    }

    /// Returns the status to exit with: that of the server, if it ran to the end.
    pub async fn run(mut self) -> u8 {
        // Which process a window may share shows only in the first message of its client.
        if self.effects.setup.share == Share::Client && !self.effects.has_record() {
            self.proxy.start(&mut self.effects);
        }
        while !matches!(self.client, Client::Gone) || self.trees_gone < self.effects.starts {
            self.step().await;
            self.follow_client();
            if self.effects.link.as_mut().is_some_and(|link| !link.flush()) {
                self.on_pipe_closed();
            }
            self.effects.client.flush();
            self.answer_waiters();
        }
        let time_limit = if self.is_signalled { DRAIN_TIMEOUT } else { LINGER };
        let next_signal =
            async { while !matches!(self.events.recv().await, Some(Event::Signal(_)) | None) {} };
        tokio::select! {
            () = self.effects.client.close(time_limit) => {}
            () = next_signal => {}
        }
        self.exit_code
    }

    /// Waits for one thing to happen, and tells the proxy.
    async fn step(&mut self) {
        let (is_client_held, is_server_held) = (self.is_client_held(), self.effects.client.is_full());
        let must_poll = is_client_held || is_server_held || matches!(self.client, Client::Reading { .. });
        let next_poll = must_poll.then(|| Instant::now() + POLL_INTERVAL);
        let deadline = self.proxy.deadline().into_iter().chain(next_poll).min();
        let from_client = async {
            match &mut self.client {
                Client::Sending(input) if !is_client_held => input.lines().await,
                _ => pending().await,
            }
        };
        let from_server = async {
            match &mut self.effects.link {
                Some(link) if !is_server_held => link.receive().await,
                _ => pending().await,
            }
        };
        let timer = async {
            match deadline {
                Some(deadline) => sleep_until(deadline.into()).await,
                None => pending().await,
            }
        };
        tokio::select! {
            chunk = from_client => match chunk {
                Some(chunk) => self.proxy.on_client_input(&mut self.effects, Instant::now(), &chunk),
                None => {
                    self.proxy.on_client_done(&mut self.effects);
                    let now = Instant::now();
                    self.client = Client::Reading { until: now + LINGER, last_work: now };
                }
            },
            chunk = from_server => match chunk {
                Some(chunk) => {
                    let now = Instant::now();
                    self.effects.overhear(&chunk);
                    self.proxy.on_server_output(&mut self.effects, now, &chunk);
                    if let Client::Reading { last_work, .. } = &mut self.client {
                        *last_work = now;
                    }
                }
                None => self.on_pipe_closed(),
            },
            Some(event) = self.events.recv() => self.on_event(event),
            () = timer => {
                self.proxy.on_time(&mut self.effects, Instant::now());
                if must_poll && posix::is_hung_up(std::io::stdout().as_fd()) {
                    self.end(Stop::Gently);
                }
            }
        }
    }

    /// Whether the client must wait until the server has read more.
    fn is_client_held(&self) -> bool {
        self.proxy.is_queue_full() || self.effects.link.as_ref().is_some_and(|link| link.is_full())
    }

    /// Passes the end of the client's input on, and ends the server once the client expects nothing more.
    fn follow_client(&mut self) {
        match self.client {
            Client::Gone => {}
            _ if self.effects.client.is_broken() => self.end(Stop::Gently),
            Client::Sending(_) => {}
            Client::Reading { until, last_work } => {
                let now = Instant::now();
                let may_exit = self.proxy.has_queued()
                    || self
                        .effects
                        .link
                        .as_mut()
                        .map_or(self.proxy.state() == State::Starting, Link::close_input);
                if now <= until && self.proxy.is_client_waiting() {
                    self.client = Client::Reading { until, last_work: now };
                } else if now > until.min(last_work + EXIT_TIMEOUT) || !may_exit {
                    self.end(Stop::Gently);
                }
            }
        }
    }

    fn end(&mut self, how: Stop) {
        self.client = Client::Gone;
        self.effects.stop_by(how);
        self.proxy.on_client_done(&mut self.effects);
        self.proxy.stop(&mut self.effects, Instant::now());
    }

    fn on_pipe_closed(&mut self) {
        self.proxy.on_pipe_closed();
        self.effects.stop_by(Stop::Gently);
    }

    fn on_event(&mut self, event: Event) {
        let now = Instant::now();
        match event {
            Event::Started(link) => {
                let link = self.effects.link.insert(*link);
                if self.proxy.state() == State::Stopping {
                    link.close_input();
                }
                let (is_new, pid) = (link.is_new, link.pid);
                if is_new {
                    self.effects.log_event(json!({"event": "spawned", "pid": pid}));
                }
                self.proxy.on_started(&mut self.effects, now, is_new);
            }
            Event::Exited(ending) => self.on_exit(now, ending),
            Event::Gone => self.trees_gone += 1,
            Event::Signal(signal) => self.on_signal(signal),
            Event::Order(order, reply) => {
                self.waiters.push(Waiter { order, starts: self.effects.starts, reply });
                match order {
                    Order::Start if matches!(self.client, Client::Sending(_)) => {
                        self.proxy.start(&mut self.effects)
                    }
                    Order::Stop => self.proxy.stop(&mut self.effects, now),
                    Order::Start | Order::Report | Order::Weigh => {}
                }
            }
        }
    }

    fn on_signal(&mut self, signal: Signal) {
        if self.trees_gone == self.effects.starts {
            self.exit_code = Exit::Signal(signal.as_raw()).code();
        }
        self.is_signalled = true;
        self.end(Stop::By(signal));
    }

    fn on_exit(&mut self, now: Instant, mut ending: Ending) {
        // Of the windows that share a process, the one that has started it logs its events.
        let is_ours = self.effects.link.as_ref().is_some_and(|link| link.is_new);
        if let Some((remainder, shared_ending)) = self.effects.link.take().map(Link::close) {
            self.proxy.on_server_output(&mut self.effects, now, &remainder);
            ending = shared_ending.unwrap_or(ending);
        }
        if !matches!(self.client, Client::Sending(_)) || !self.proxy.is_established() {
            self.exit_code = ending.code;
        }
        if !self.proxy.is_established() && !self.proxy.is_stop_ordered() {
            // The client learns that the server does not start as it would directly: by this exit.
            return self.client = Client::Gone;
        }
        self.proxy.on_exit(&mut self.effects, now, &ending);
        if let Some(crash) = self.proxy.failure().filter(|fault| is_ours && fault.code == Code::Crashed) {
            self.effects.log_event(json!({"event": "crashed", "cause": crash.message}));
        }
    }

    fn answer_waiters(&mut self) {
        if self.waiters.is_empty() {
            return;
        }
        let is_weighed = self.waiters.iter().any(|waiter| waiter.order == Order::Weigh);
        let report = Report {
            state: self.proxy.state(),
            pid: self.effects.link.as_ref().map(|link| link.pid),
            has_listed: self.proxy.has_listed(),
            error: self.proxy.failure().cloned(),
            share: self.effects.setup.share,
            facts: self.effects.setup.hashed_facts(self.proxy.terms()),
            has_other_roots: self.effects.has_other_roots,
            grants: self.effects.setup.launch.sandbox.as_ref().map(|policy| policy.grants.clone()),
            client: self.proxy.client_name(),
            project: audit::project(),
            footprint: is_weighed.then(|| self.proxy.footprint()).flatten(),
        };
        let is_done = |waiter: &mut Waiter| match waiter.order {
            Order::Report | Order::Weigh => true,
            Order::Start => !matches!(report.state, State::Starting | State::Stopping),
            Order::Stop => self.trees_gone >= waiter.starts,
        };
        for waiter in self.waiters.extract_if(.., is_done) {
            let _ = waiter.reply.send(report.clone());
        }
    }
}
