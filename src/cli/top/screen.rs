//! What `top` shows: the table of servers, the calls and the log of the selected server, and a status line.

use std::collections::VecDeque;

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::{Color, Style, Stylize};
use ratatui::text::Line;
use ratatui::widgets::{self, Block, Borders, Paragraph, RenderDirection, Sparkline, Table, TableState};

use crate::audit::traffic::Traffic;
use crate::cli::log_view::{self, LogReader};
use crate::cli::render::{self, Align};
use crate::cli::server_status::ServerState;
use crate::cli::server_table::{self, ALIGNMENTS, HEADINGS, Row};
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
    lines: VecDeque<String>,
}

impl Screen {
    pub async fn load(state: &StateDir) -> Result<Self> {
        let mut traffic = Traffic::new(state);
        let rows = server_table::rows(state, &mut traffic).await?;
        Ok(Self { rows, traffic, selected: 0, log: None, message: String::new() })
    }

    /// Reloads the table. The selection follows its server, so a key never acts on a row that has moved under
    /// it.
    pub async fn refresh(&mut self, state: &StateDir) {
        let id = self.selected_id();
        match server_table::rows(state, &mut self.traffic).await {
            Ok(rows) => self.rows = rows,
            Err(fault) => self.message = fault.to_string(),
        }
        self.selected =
            self.rows.iter().position(|row| Some(&row.server.server_id) == id.as_ref()).unwrap_or(0);
    }

    pub fn set_message(&mut self, message: String) {
        self.message = message;
    }

    pub fn selected_id(&self) -> Option<ServerId> {
        Some(self.rows.get(self.selected)?.server.server_id.clone())
    }

    pub fn select_previous(&mut self) {
        self.selected = self.selected.saturating_sub(1);
    }

    pub fn select_next(&mut self) {
        if self.selected + 1 < self.rows.len() {
            self.selected += 1;
        }
    }

    /// Reads the lines that are new in the selected server's log.
    pub fn read_log(&mut self, state: &StateDir) {
        let Some(server) = self.selected_id() else { return };
        if self.log.as_ref().is_some_and(|log| log.server != server) {
            self.log = None;
        }
        let log = self.log.get_or_insert_with(|| Log {
            server,
            reader: LogReader::default(),
            lines: VecDeque::new(),
        });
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
        ];
        let [table_area, calls_area, log_area, footer_area] = Layout::vertical(heights).areas(frame.area());
        self.draw_table(frame, table_area);
        if let Some(log) = &self.log {
            self.draw_calls(frame, calls_area, &log.server);
            draw_log(frame, log_area, log);
        }
        self.draw_footer(frame, footer_area);
    }

    fn draw_table(&self, frame: &mut Frame, area: Rect) {
        let rows = self
            .rows
            .iter()
            .map(|row| aligned(row.cells.iter().map(String::as_str)).fg(colour(&row.server.after)));
        let widths = render::column_widths(&server_table::with_headings(&self.rows));
        let table = Table::new(rows, widths.map(|width| width as u16))
            .column_spacing(2)
            .header(aligned(HEADINGS.into_iter()).bold())
            .row_highlight_style(Style::new().reversed());
        frame.render_stateful_widget(table, area, &mut TableState::new().with_selected(self.selected));
    }

    fn draw_calls(&self, frame: &mut Frame, area: Rect, id: &ServerId) {
        let counts = self.traffic.per_second(id, area.width.into());
        let title = format!("Calls a second to {id}, at most {} ", counts.iter().max().unwrap_or(&0));
        let sparkline = Sparkline::default().data(&counts).direction(RenderDirection::RightToLeft).cyan();
        frame.render_widget(sparkline.block(section(title)), area);
    }

    fn draw_footer(&self, frame: &mut Frame, area: Rect) {
        let error = self.rows.get(self.selected).and_then(|row| Some(row.server.error.as_ref()?.to_string()));
        let status = visible::escape(error.as_ref().unwrap_or(&self.message)).replace(['\n', '\t'], " ");
        frame.render_widget(Paragraph::new(vec![Line::raw(status), Line::raw(KEYS).dim()]), area);
    }
}

fn draw_log(frame: &mut Frame, area: Rect, Log { server, lines, .. }: &Log) {
    let visible = lines.iter().skip(lines.len().saturating_sub(area.height.saturating_sub(1).into()));
    let visible: Vec<_> = visible.map(|line| Line::raw(line.replace('\t', "    "))).collect();
    frame.render_widget(Paragraph::new(visible).block(section(format!("Log of {server} "))), area);
}

fn section(title: String) -> Block<'static> {
    Block::new().borders(Borders::TOP).title(title.bold())
}

fn aligned<'a>(cells: impl Iterator<Item = &'a str>) -> widgets::Row<'a> {
    let align = |(text, alignment)| match alignment {
        Align::Left => Line::raw(text),
        Align::Right => Line::raw(text).right_aligned(),
    };
    cells.zip(ALIGNMENTS).map(align).collect()
}

fn colour(state: &ServerState) -> Color {
    match state {
        ServerState::Running => Color::Green,
        ServerState::Starting | ServerState::Stopping => Color::Yellow,
        ServerState::Failed | ServerState::Unknown => Color::Red,
        ServerState::Disabled | ServerState::Stopped | ServerState::Other(_) => Color::Reset,
    }
}
