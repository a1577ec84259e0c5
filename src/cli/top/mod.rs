//! `top`: the table of `ps`, live, with one tool's calls and log, and keys that act on it.

use std::collections::VecDeque;
use std::io::{self, IsTerminal};
use std::time::Duration;

use ratatui::crossterm::event::{self, Event, KeyCode, KeyModifiers};
use ratatui::layout::{Constraint, Layout};
use ratatui::style::{Color, Style, Stylize};
use ratatui::text::Line;
use ratatui::widgets::{self, Block, Borders, Paragraph, RenderDirection, Sparkline, Table, TableState};
use ratatui::{DefaultTerminal, Frame};
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use crate::audit::traffic::Traffic;
use crate::cli::commands::logs::{self, Logs};
use crate::cli::commands::ps::{self, FIRST_FIGURE, HEADINGS, Row};
use crate::cli::operation;
use crate::cli::render::harmless;
use crate::control::protocol::Operation;
use crate::fault::{Code, Result};
use crate::process::signals::Signals;
use crate::server_id::ServerId;
use crate::state_dir::StateDir;

const REFRESH: Duration = Duration::from_secs(1);
const LOG_LINES: usize = 200;
const KEYS: &str = "↑↓ select   s start   x stop   r restart   q quit";

struct Top {
    state: StateDir,
    rows: Vec<Row>,
    traffic: Traffic,
    selected: usize,
    /// Whose log is shown, how far it has been read, and its last lines.
    log: Option<(ServerId, Logs, VecDeque<String>)>,
    /// What came of the last key.
    message: String,
    commands: JoinSet<String>,
}

pub async fn top(state: StateDir) -> Result<()> {
    if !io::stdout().is_terminal() {
        return Err(Code::InvalidArgument.fault("`top` needs a terminal", "Use `ps`, or `status` for JSON."));
    }
    let mut traffic = Traffic::new(&state);
    let rows = ps::rows(&state, &mut traffic).await?;
    let top = Top {
        state,
        rows,
        traffic,
        selected: 0,
        log: None,
        message: String::new(),
        commands: JoinSet::new(),
    };
    let shown = async { top.show(ratatui::try_init()?).await }.await;
    ratatui::restore();
    shown.map_err(|error| Code::IoError.fault(format!("the terminal cannot be used: {error}"), "Use `ps`."))
}

impl Top {
    async fn show(mut self, mut terminal: DefaultTerminal) -> io::Result<()> {
        let (typed, mut events) = mpsc::channel(16);
        std::thread::spawn(
            move || while event::read().is_ok_and(|event| typed.blocking_send(event).is_ok()) {},
        );
        let (mut refresh, mut signals) = (tokio::time::interval(REFRESH), Signals::listen());
        refresh.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        loop {
            self.read_log();
            terminal.draw(|frame| self.draw(frame))?;
            tokio::select! {
                event = events.recv() => if !event.is_some_and(|event| self.obey(&event)) { return Ok(()) },
                () = signals.next() => return Ok(()),
                Some(Ok(message)) = self.commands.join_next() => {
                    self.message = message;
                    self.update().await;
                }
                _ = refresh.tick() => self.update().await,
            }
        }
    }

    /// The selection stays on its tool, so that a key never acts on one that has moved under it.
    async fn update(&mut self) {
        let id = self.selected_id();
        match ps::rows(&self.state, &mut self.traffic).await {
            Ok(rows) => self.rows = rows,
            Err(fault) => self.message = fault.to_string(),
        }
        self.selected = self.rows.iter().position(|row| Some(&row.tool.tool_id) == id.as_ref()).unwrap_or(0);
    }

    fn selected_id(&self) -> Option<ServerId> {
        Some(self.rows.get(self.selected)?.tool.tool_id.clone())
    }

    fn read_log(&mut self) {
        let Some(id) = self.selected_id() else { return };
        self.log.take_if(|(shown, ..)| *shown != id);
        let (id, logs, lines) = self.log.get_or_insert_with(|| (id, Logs::default(), VecDeque::new()));
        lines.extend(logs.read(logs::files_of(&self.state, id), LOG_LINES));
        lines.drain(..lines.len().saturating_sub(LOG_LINES));
    }

    /// False if it is time to leave.
    fn obey(&mut self, event: &Event) -> bool {
        let (Some(key), id) = (event.as_key_press_event(), self.selected_id()) else { return true };
        match (key.code, key.modifiers.contains(KeyModifiers::CONTROL)) {
            (KeyCode::Char('q') | KeyCode::Esc, _) | (KeyCode::Char('c'), true) => return false,
            (KeyCode::Up | KeyCode::Char('k'), _) => self.selected = self.selected.saturating_sub(1),
            (KeyCode::Down | KeyCode::Char('j'), _) => {
                self.selected += usize::from(self.selected + 1 < self.rows.len())
            }
            // An order with no id would be for every tool.
            _ if id.is_none() => {}
            (KeyCode::Char('s'), false) => self.order("start", Operation::Start { id }),
            (KeyCode::Char('x'), false) => self.order("stop", Operation::Stop { id, forget: false }),
            (KeyCode::Char('r'), false) => self.order("restart", Operation::Restart { id }),
            _ => {}
        }
        true
    }

    fn order(&mut self, verb: &str, order: Operation) {
        let (state, what) = (self.state.clone(), format!("{verb} {}", self.rows[self.selected].tool.tool_id));
        self.message = format!("{what} …");
        self.commands.spawn_local(async move {
            let complaints = operation::carry_out_telling(&state, order, drop)
                .await
                .map_or_else(|fault| vec![fault.to_string()], |answer| answer.complaints);
            format!("{what}: {}", complaints.first().map_or("done", String::as_str))
        });
    }

    fn draw(&self, frame: &mut Frame) {
        let table_height = (self.rows.len() as u16 + 1).min(frame.area().height / 2);
        let heights = [
            Constraint::Length(table_height),
            Constraint::Length(5),
            Constraint::Fill(1),
            Constraint::Length(2),
        ];
        let [table, calls, log, foot] = Layout::vertical(heights).areas(frame.area());
        frame.render_stateful_widget(
            self.table(),
            table,
            &mut TableState::new().with_selected(self.selected),
        );
        let section = |title: String| Block::new().borders(Borders::TOP).title(title.bold());
        if let Some((id, _, lines)) = &self.log {
            let counts = self.traffic.per_second(id, calls.width.into());
            let title = format!("Calls a second to {id}, at most {} ", counts.iter().max().unwrap_or(&0));
            frame.render_widget(
                Sparkline::default()
                    .data(&counts)
                    .direction(RenderDirection::RightToLeft)
                    .cyan()
                    .block(section(title)),
                calls,
            );
            let shown = lines.iter().skip(lines.len().saturating_sub(log.height.saturating_sub(1).into()));
            let shown: Vec<_> = shown.map(|line| Line::raw(line.replace('\t', "    "))).collect();
            frame.render_widget(Paragraph::new(shown).block(section(format!("Log of {id} "))), log);
        }
        let error = self.rows.get(self.selected).and_then(|row| Some(row.tool.error.as_ref()?.to_string()));
        let said = harmless(error.as_ref().unwrap_or(&self.message)).replace(['\n', '\t'], " ");
        frame.render_widget(Paragraph::new(vec![Line::raw(said), Line::raw(KEYS).dim()]), foot);
    }

    fn table(&self) -> Table<'_> {
        fn cells<'a>(texts: impl Iterator<Item = &'a str>) -> widgets::Row<'a> {
            let align =
                |(at, line): (usize, Line<'a>)| if at < FIRST_FIGURE { line } else { line.right_aligned() };
            texts.map(Line::raw).enumerate().map(align).collect()
        }
        let colour = |row: &Row| match row.tool.after.as_str() {
            "RUNNING" => Color::Green,
            "STARTING" | "STOPPING" => Color::Yellow,
            "FAILED" | "UNKNOWN" => Color::Red,
            _ => Color::Reset,
        };
        let rows = self.rows.iter().map(|row| cells(row.cells.iter().map(String::as_str)).fg(colour(row)));
        let table = Table::new(rows, ps::widths(&self.rows).map(|width| width as u16)).column_spacing(2);
        table.header(cells(HEADINGS.into_iter()).bold()).row_highlight_style(Style::new().reversed())
    }
}
