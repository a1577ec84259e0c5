//! `top`: the table of `ps`, kept up to date, with keys that start and stop the selected server.
//!
//! This file reads the keys and sends the operations. [`screen`] holds and draws what is shown.

mod screen;

use std::io::{self, IsTerminal};
use std::ops::ControlFlow;
use std::time::Duration;

use ratatui::DefaultTerminal;
use ratatui::crossterm::event::{self, Event, KeyCode, KeyModifiers};
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use self::screen::Screen;
use super::operation;
use crate::control::protocol::Operation;
use crate::fault::{Code, Result};
use crate::process::signals::Signals;
use crate::server_id::ServerId;
use crate::state_dir::StateDir;

const REFRESH_INTERVAL: Duration = Duration::from_secs(1);

struct Top {
    state: StateDir,
    screen: Screen,
    /// The operations in progress. Each ends with the message that reports its outcome.
    operations: JoinSet<String>,
}

pub async fn run(state: StateDir) -> Result<()> {
    if !io::stdout().is_terminal() {
        return Err(Code::InvalidArgument.fault("`top` needs a terminal", "Use `ps`, or `status` for JSON."));
    }
    let screen = Screen::load(&state).await?;
    let top = Top { state, screen, operations: JoinSet::new() };
    let shown = async { top.show(ratatui::try_init()?).await }.await;
    ratatui::restore();
    shown.map_err(|error| Code::IoError.fault(format!("the terminal cannot be used: {error}"), "Use `ps`."))
}

/// Reading the terminal blocks, so a thread does it.
fn terminal_events() -> mpsc::Receiver<Event> {
    let (sender, events) = mpsc::channel(16);
    std::thread::spawn(move || {
        while let Ok(event) = event::read() {
            if sender.blocking_send(event).is_err() {
                break;
            }
        }
    });
    events
}

impl Top {
    async fn show(mut self, mut terminal: DefaultTerminal) -> io::Result<()> {
        let mut events = terminal_events();
        let mut refresh = tokio::time::interval(REFRESH_INTERVAL);
        refresh.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        let mut signals = Signals::listen();
        loop {
            self.screen.read_log(&self.state);
            terminal.draw(|frame| self.screen.draw(frame))?;
            tokio::select! {
                event = events.recv() => {
                    let Some(event) = event else { return Ok(()) };
                    if self.on_event(&event).is_break() {
                        return Ok(());
                    }
                }
                () = signals.next() => return Ok(()),
                Some(Ok(message)) = self.operations.join_next() => {
                    self.screen.set_message(message);
                    self.screen.refresh(&self.state).await;
                }
                _ = refresh.tick() => self.screen.refresh(&self.state).await,
            }
        }
    }

    /// Breaks if the user has asked to quit.
    fn on_event(&mut self, event: &Event) -> ControlFlow<()> {
        let Some(key) = event.as_key_press_event() else { return ControlFlow::Continue(()) };
        match (key.code, key.modifiers.contains(KeyModifiers::CONTROL)) {
            (KeyCode::Char('q') | KeyCode::Esc, _) | (KeyCode::Char('c'), true) => {
                return ControlFlow::Break(());
            }
            (KeyCode::Up | KeyCode::Char('k'), _) => self.screen.select_previous(),
            (KeyCode::Down | KeyCode::Char('j'), _) => self.screen.select_next(),
            (KeyCode::Char('s'), false) => self.submit("start", |id| Operation::Start { id }),
            (KeyCode::Char('x'), false) => self.submit("stop", |id| Operation::Stop { id, forget: false }),
            (KeyCode::Char('r'), false) => self.submit("restart", |id| Operation::Restart { id }),
            _ => {}
        }
        ControlFlow::Continue(())
    }

    /// Sends an operation on the selected server, without waiting for its outcome.
    fn submit(&mut self, verb: &str, operation_on: fn(Option<ServerId>) -> Operation) {
        // An operation with no id would act on every server.
        let Some(id) = self.screen.selected_id() else { return };
        let what = format!("{verb} {id}");
        self.screen.set_message(format!("{what} …"));
        let state = self.state.clone();
        self.operations.spawn_local(async move {
            let complaints = operation::execute_with_progress(&state, operation_on(Some(id)), drop)
                .await
                .map_or_else(|fault| vec![fault.to_string()], |answer| answer.complaints);
            format!("{what}: {}", complaints.first().map_or("done", String::as_str))
        });
    }
}
