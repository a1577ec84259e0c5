//! The proxy's [`Output`]: the client's pipe, the server's process, the logs and the record.

use std::cell::OnceCell;
use std::rc::Rc;
use std::time::SystemTime;

use serde_json::Value;
use tokio::sync::oneshot;
use tokio::task::{JoinHandle, spawn_local};

use super::event::{self, Event};
use super::link::Link;
use super::log::Log;
use super::proxy::{Output, Record};
use super::setup::Setup;
use super::store::Store;
use super::{private, shared};
use crate::audit::trace::Ids;
use crate::audit::{self, Audit, Tap};
use crate::config::entry::Share;
use crate::control::window;
use crate::io::Writer;
use crate::process::Stop;
use crate::stream::Chunk;
use crate::{event_log, stderr};

pub struct Effects {
    pub setup: Rc<Setup>,
    pub client: Writer,
    pub link: Option<Link>,
    /// How many processes have been asked for, whether or not they have gone since.
    pub starts: u64,
    /// Whether the client's roots have turned out to differ from those of the shared process.
    pub has_other_roots: bool,
    /// `None` for a server that the user wants eager, which needs no record.
    store: Option<Store>,
    /// Made with the first process, which most windows never have.
    log: OnceCell<Log>,
    audit: Audit,
    events: event::Sender,
    /// The task of the latest process, and the way to stop it.
    life: Option<JoinHandle<()>>,
    stop: Option<oneshot::Sender<Stop>>,
}

impl Effects {
    pub fn new(setup: Setup, client: Writer, events: event::Sender, tap: Option<Tap>) -> Self {
        let store = || Store::new(&setup.state.run_dir(&setup.id), setup.hasher.clone(), &setup.facts);
        Self {
            client,
            link: None,
            starts: 0,
            has_other_roots: false,
            store: (!setup.is_eager).then(store),
            log: OnceCell::new(),
            audit: Audit::new(setup.state.audit(), tap),
            events,
            life: None,
            stop: None,
            setup: setup.into(),
        }
    }

    pub fn has_record(&self) -> bool {
        self.store.as_ref().is_some_and(Store::has_any)
    }

    fn server_log(&self) -> &Log {
        let Setup { state, id, launch, .. } = &*self.setup;
        self.log.get_or_init(|| Log::new(state.run_dir(id), &launch.secrets(), launch.sandbox.as_ref()))
    }

    /// Looks for what a sandbox has refused. The supervisor does that for a shared process.
    pub fn overhear(&self, messages: &Chunk) {
        if self.setup.launch.sandbox.is_some() && self.link.as_ref().is_some_and(Link::is_private) {
            self.server_log().overhear(messages);
        }
    }

    /// `event` is an object, which gains the names of the server and of this window.
    pub fn log_event(&self, mut event: Value) {
        event["tool"] = self.setup.id.as_str().into();
        event["instance"] = format!("window-{}", std::process::id()).into();
        event_log::append(&self.setup.state, event);
    }

    /// Only the first stop of a process counts.
    pub fn stop_by(&mut self, how: Stop) {
        let Some(stop) = self.stop.take() else { return };
        if let (Stop::Gently, Some(link)) = (how, &mut self.link) {
            link.close_input();
        }
        let _ = stop.send(how);
    }
}

impl Output for Effects {
    fn send_to_client(&mut self, bytes: &[u8]) {
        self.client.batch().extend_from_slice(bytes);
    }

    fn send_to_server(&mut self, lines: &[u8]) {
        if let Some(link) = &mut self.link {
            link.send(lines);
        }
    }

    fn start_server(&mut self, terms: &str) {
        let (stop, stopped) = oneshot::channel();
        let terms = (self.setup.share != Share::Client && !self.has_other_roots).then(|| terms.to_owned());
        let (setup, log, events) = (self.setup.clone(), self.server_log().clone(), self.events.clone());
        let earlier = self.life.take();
        self.starts += 1;
        self.stop = Some(stop);
        self.life = Some(spawn_local(async move {
            // The earlier tree may hold a port or a lock that the new one needs.
            if let Some(earlier) = earlier {
                let _ = earlier.await;
            }
            window::sweep(&setup.state, &setup.id).await;
            live(&setup, terms.as_deref(), log, &events, stopped).await;
            let _ = events.send(Event::Gone);
        }));
    }

    fn stop_server(&mut self) {
        self.stop_by(Stop::Gently);
    }

    fn stop_sharing(&mut self) {
        self.has_other_roots = true;
        self.log(
            "chatloop-tools: running the server privately, since another window has given it other roots",
        );
    }

    fn log(&mut self, text: &str) {
        self.server_log().write(text.as_bytes());
    }

    fn audit(&mut self, record: audit::record::Record) {
        self.audit.add(record);
    }

    fn trace_ids(&self) -> Option<Ids> {
        self.audit.trace_ids()
    }

    fn load_record(&mut self, kind: &str) -> Record {
        self.store.as_mut().and_then(|store| store.load(kind)).unwrap_or_default()
    }

    fn save_record(&mut self, record: &Record) {
        if let Some(Err(error)) = self.store.as_ref().map(|store| store.save(record)) {
            self.log(&format!(
                "The record cannot be saved, so the server will start at once next time: {error}"
            ));
        }
    }

    fn time_of_day(&self) -> SystemTime {
        SystemTime::now()
    }
}

/// One life of a process: a shared one if there are `terms` for that and the supervisor can be had, and else a private one.
async fn live(
    setup: &Setup,
    terms: Option<&str>,
    log: Log,
    events: &event::Sender,
    mut stop: oneshot::Receiver<Stop>,
) {
    let secrets = tokio::select! {
        biased;
        secrets = setup.fetch_secrets() => secrets,
        _ = &mut stop => return private::report_failure("it was stopped", events),
    };
    let secrets = match secrets {
        Ok(secrets) => secrets,
        Err(fault) => {
            log.write(format!("chatloop-tools: {fault}").as_bytes());
            return private::report_failure(fault, events);
        }
    };
    let launch = setup.launch.with_variables(&secrets);
    if !secrets.is_empty() {
        log.redact(&launch.secrets());
    }
    if let Some(terms) = terms {
        let mut facts = setup.sharing_facts(terms);
        facts.extend(secrets.into_iter().map(|(variable, value)| (variable, value.into())));
        let Err(fault) = shared::live(setup, &launch, &facts, events, &mut stop).await else { return };
        let note = format!("chatloop-tools: running the server privately, since {fault}");
        log.write(note.as_bytes());
        stderr::log(note);
    }
    private::live(launch.spec(), log, events, stop).await;
}
