//! What `top` shows: the table of servers, the calls and the log of the selected server, and a status line.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::{Style, Stylize};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, Borders, List, ListState, Paragraph, RenderDirection, Sparkline, Wrap};
use serde_json::json;

use crate::audit::traffic::{self, Traffic};
use crate::cli::log_view::{self, LogLine, LogReader};
use crate::cli::overview::{Overview, Row, Source};
use crate::cli::server_status::ServerState;
use crate::cli::text::{self, Tone};
use crate::fault::Result;
use crate::server_id::ServerId;
use crate::state_dir::StateDir;
use crate::visible;

const LOG_LINES: usize = 200;
const KEYS: &str = "↑↓ select   s start   x stop   r restart   q quit";

pub struct Screen {
    rows: Vec<Row>,
    traffic: Traffic,
    selected: usize,
    log: Option<Log>,
    /// The outcome of the last key, or why the table could not be refreshed.
    message: String,
}

/// The end of one server's log.
struct Log {
    server: ServerId,
    reader: LogReader,
    lines: Vec<LogLine>,
}

/// The user's own servers, then the built-in ones that are enabled.
async fn rows(state: &StateDir, traffic: &mut Traffic) -> Result<Vec<Row>> {
    traffic.update();
    let mut rows = Overview::ask(state).await?.rows(state, traffic);
    rows.retain(|row| row.source != Source::Builtin || row.state != ServerState::Disabled);
    rows.sort_by_key(|row| row.source == Source::Builtin);
    Ok(rows)
}

impl Screen {
    /// Selects a server that has failed, or else the busiest one that runs.
    pub async fn load(state: &StateDir) -> Result<Self> {
        let mut traffic = Traffic::new(state);
        let rows = rows(state, &mut traffic).await?;
        let interest =
            |row: &Row| (row.error.is_some(), row.state == ServerState::Running, row.traffic.calls);
        let selected = (0..rows.len()).rev().max_by_key(|&at| interest(&rows[at])).unwrap_or(0);
        Ok(Self { rows, traffic, selected, log: None, message: String::new() })
    }

    /// Reloads the table. The selection follows its server, so a key never acts on a row that has moved under
    /// it.
    pub async fn refresh(&mut self, state: &StateDir) {
        let id = self.selected_id();
        match rows(state, &mut self.traffic).await {
            Ok(rows) => self.rows = rows,
            Err(fault) => self.message = fault.to_string(),
        }
        self.selected = self.rows.iter().position(|row| Some(&row.server_id) == id.as_ref()).unwrap_or(0);
    }

    pub fn set_message(&mut self, message: String) {
        self.message = message;
    }

    pub fn selected_id(&self) -> Option<ServerId> {
        Some(self.rows.get(self.selected)?.server_id.clone())
    }

    pub fn select_previous(&mut self) {
        self.select(self.selected.saturating_sub(1));
    }

    pub fn select_next(&mut self) {
        self.select(self.selected + 1);
    }

    fn select(&mut self, row: usize) {
        self.selected = row.min(self.rows.len().saturating_sub(1));
        self.message.clear();
    }

    /// Reads the lines that are new in the selected server's log.
    pub fn read_log(&mut self, state: &StateDir) {
        let Some(server) = self.selected_id() else { return };
        if self.log.as_ref().is_some_and(|log| log.server != server) {
            self.log = None;
        }
        let log =
            self.log.get_or_insert_with(|| Log { server, reader: LogReader::default(), lines: Vec::new() });
        log.lines.extend(log.reader.read(log_view::files_of(state, &log.server), LOG_LINES));
        log.lines.drain(..log.lines.len().saturating_sub(LOG_LINES));
    }

    pub fn draw(&self, frame: &mut Frame) {
        let table_height = (self.rows.len() as u16 + 1).min(frame.area().height / 2);
        let heights = [
            Constraint::Length(table_height),
            Constraint::Length(5),
            Constraint::Fill(1),
            Constraint::Length(2),
            Constraint::Length(1),
        ];
        let [table_area, calls_area, log_area, status_area, keys_area] =
            Layout::vertical(heights).areas(frame.area());
        self.draw_table(frame, table_area);
        if let Some(log) = &self.log {
            self.draw_calls(frame, calls_area, &log.server);
            draw_log(frame, log_area, log);
        }
        self.draw_status(frame, status_area);
        frame.render_widget(Line::raw(KEYS).dim(), keys_area);
    }

    fn draw_table(&self, frame: &mut Frame, area: Rect) {
        let rows = Vec::from_iter(self.rows.iter().map(|row| json!(row)));
        let span = |(tone, text): (Tone, String)| Span::styled(text + "  ", style(tone));
        let table = text::process_table(&rows).fitted(area.width.into());
        let mut lines = table.into_iter().map(|cells| Line::from_iter(cells.into_iter().map(span)));
        let [headings_area, rows_area] =
            Layout::vertical([Constraint::Length(1), Constraint::Fill(1)]).areas(area);
        frame.render_widget(lines.next().unwrap_or_default(), headings_area);
        let list = List::new(lines).highlight_style(Style::new().reversed());
        frame.render_stateful_widget(
            list,
            rows_area,
            &mut ListState::default().with_selected(Some(self.selected)),
        );
    }

    fn draw_calls(&self, frame: &mut Frame, area: Rect, id: &ServerId) {
        let calls = self.traffic.calls().filter(|call| call.kind.server.as_ref() == Some(id));
        let seconds = traffic::over_time(calls, 1, area.width.into());
        let counts = Vec::from_iter(seconds.iter().map(|second| second.calls as u64));
        let title = format!("Calls a second to {id}, at most {} ", counts.iter().max().unwrap_or(&0));
        let sparkline = Sparkline::default().data(&counts).direction(RenderDirection::RightToLeft).cyan();
        frame.render_widget(sparkline.block(section(title)), area);
    }

    /// The error of the selected server, or the outcome of the last key, or else a note on that server.
    fn draw_status(&self, frame: &mut Frame, area: Rect) {
        let row = self.rows.get(self.selected);
        let error = row.and_then(|row| Some(row.error.as_ref()?.to_string()));
        let message = Some(&self.message).filter(|message| !message.is_empty());
        let status = error.as_ref().or(message).or(row.and_then(|row| row.notes.first()));
        let status = status.map(|text| visible::one_line(text).replace('\t', " ")).unwrap_or_default();
        frame.render_widget(Paragraph::new(status).wrap(Wrap { trim: true }), area);
    }
}

fn draw_log(frame: &mut Frame, area: Rect, Log { server, lines, .. }: &Log) {
    let visible = lines.iter().skip(lines.len().saturating_sub(area.height.saturating_sub(1).into()));
    let visible: Vec<_> = visible.map(|line| Line::raw(line.text.replace('\t', "    "))).collect();
    frame.render_widget(Paragraph::new(visible).block(section(format!("Log of {server} "))), area);
}

fn section(title: String) -> Block<'static> {
    Block::new().borders(Borders::TOP).title(title.bold())
}

fn style(tone: Tone) -> Style {
    match tone {
        Tone::Plain => Style::new(),
        Tone::Heading => Style::new().bold(),
        Tone::Faint => Style::new().dim(),
        Tone::Good => Style::new().green(),
        Tone::Warning => Style::new().yellow(),
        Tone::Bad => Style::new().red(),
    }
}
