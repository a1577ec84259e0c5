//! Aligns rows of cells, and leaves out the columns that do not fit.

use console::{Alignment, measure_text_width, pad_str, truncate_str};

use super::tone::Tone;
use crate::visible;

pub const GAP: &str = "  ";
/// A last column of text may be wrapped or cut, but not to less than this.
const MIN_TEXT_WIDTH: usize = 20;

#[derive(Clone, Copy)]
pub struct Column {
    heading: &'static str,
    alignment: Alignment,
    /// Of the columns that have a rank, the one with the lowest is left out first.
    rank: Option<u8>,
    is_cut: bool,
}

impl Column {
    pub const fn text(heading: &'static str) -> Self {
        Self { heading, alignment: Alignment::Left, rank: None, is_cut: false }
    }

    pub const fn number(heading: &'static str) -> Self {
        Self { alignment: Alignment::Right, ..Self::text(heading) }
    }

    /// A last column whose text loses its end, where another would be wrapped.
    pub const fn excerpt(heading: &'static str) -> Self {
        Self { is_cut: true, ..Self::text(heading) }
    }

    pub const fn optional(self, rank: u8) -> Self {
        Self { rank: Some(rank), ..self }
    }
}

pub type Cell = (Tone, String);

pub struct Table {
    columns: Vec<Column>,
    /// The headings are the first row, if there are any.
    rows: Vec<Vec<Cell>>,
}

impl Table {
    pub fn new<const N: usize>(columns: [Column; N], rows: impl Iterator<Item = [Cell; N]>) -> Self {
        let headings = columns.map(|column| (Tone::Heading, column.heading.to_owned()));
        let rows = Some(headings).filter(|headings| !headings[0].1.is_empty()).into_iter().chain(rows);
        let escaped =
            |row: [Cell; N]| row.map(|(tone, text)| (tone, visible::one_line(&text).replace('\t', " ")));
        Self { columns: columns.into(), rows: rows.map(|row| escaped(row).into()).collect() }
    }

    /// A table with no colours.
    pub fn plain<const N: usize>(columns: [Column; N], rows: impl Iterator<Item = [String; N]>) -> Self {
        Self::new(columns, rows.map(|row| row.map(|text| (Tone::Plain, text))))
    }

    /// Names, each with a text, and no headings.
    pub fn of_pairs(rows: impl Iterator<Item = [String; 2]>) -> Self {
        Self::plain([Column::text(""); 2], rows)
    }

    /// The padded cells of each row. Only a last cell of text may reach beyond `width`.
    pub fn fitted(&self, width: usize) -> Vec<Vec<Cell>> {
        let widest =
            |at: usize| self.rows.iter().map(|row| measure_text_width(&row[at].1)).max().unwrap_or(0);
        let widths = Vec::from_iter((0..self.columns.len()).map(widest));
        let shown = self.shown_columns(&widths, width);
        let (&last, others) = shown.split_last().expect("a table has a column that is not optional");
        let room = width.saturating_sub(others.iter().map(|&at| widths[at] + GAP.len()).sum());
        let fit = |at: usize, text: &str| match self.columns[at] {
            Column { is_cut: true, .. } => truncate_str(text, room.max(MIN_TEXT_WIDTH), "…").into_owned(),
            Column { alignment: Alignment::Left, .. } if at == last => text.to_owned(),
            Column { alignment, .. } => pad_str(text, widths[at], alignment, None).into_owned(),
        };
        self.rows
            .iter()
            .map(|row| shown.iter().map(|&at| (row[at].0, fit(at, &row[at].1))).collect())
            .collect()
    }

    fn shown_columns(&self, widths: &[usize], width: usize) -> Vec<usize> {
        let needed = |&at: &usize| match self.columns[at].alignment {
            Alignment::Left if at == widths.len() - 1 => widths[at].min(MIN_TEXT_WIDTH),
            _ => widths[at],
        };
        let mut shown = Vec::from_iter(0..widths.len());
        while shown.iter().map(needed).sum::<usize>() + GAP.len() * (shown.len() - 1) > width
            && let Some((_, least)) = shown.iter().filter_map(|&at| Some((self.columns[at].rank?, at))).min()
        {
            shown.retain(|&at| at != least);
        }
        shown
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines(width: usize) -> Vec<String> {
        let columns = [Column::text("NAME"), Column::number("N").optional(0), Column::excerpt("TEXT")];
        let rows = [["日本語", "1", "short"], ["né\n", "100", "abcdefghijklmnopqrstuvwxyz"]];
        let fitted = Table::plain(columns, rows.into_iter().map(|row| row.map(String::from))).fitted(width);
        fitted.into_iter().map(|row| Vec::from_iter(row.into_iter().map(|cell| cell.1)).join(GAP)).collect()
    }

    #[test]
    fn cells_are_padded_by_their_width_on_the_screen_and_not_at_the_end_of_a_line() {
        assert_eq!(
            lines(80),
            ["NAME      N  TEXT", "日本語    1  short", "né      100  abcdefghijklmnopqrstuvwxyz"]
        );
    }

    #[test]
    fn a_narrow_table_cuts_its_text_and_then_loses_an_optional_column() {
        assert_eq!(lines(33)[2], "né      100  abcdefghijklmnopqrs…");
        assert_eq!(lines(32)[2], "né      abcdefghijklmnopqrstuvw…");
    }
}
