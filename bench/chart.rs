//! Bar charts side by side, as SVG.

use super::report::figure;

const LABELS: usize = 120;
const PANEL: usize = 250;
const ROW: usize = 28;
const LONGEST_BAR: f64 = 170.0;

/// A title, and a figure for each name. All panels have the same names.
pub type Panel = (&'static str, Vec<(&'static str, f64)>);

/// Each panel has a linear scale of its own, from zero.
pub fn draw(panels: &[Panel], highlighted: &str) -> String {
    let (width, height) = (LABELS + PANEL * panels.len(), ROW * (panels[0].1.len() + 2));
    let text = |x: usize, row: usize, style: &str, text: &str| {
        format!("<text x='{x}' y='{}'{style}>{text}</text>\n", ROW * (row + 1))
    };
    let mut svg = format!(
        "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 {width} {height}' font-family='sans-serif' font-size='14'>\n\
         <rect width='100%' height='100%' fill='white'/>\n"
    );
    svg.extend(panels[0].1.iter().zip(1..).map(|((name, _), row)| text(10, row, "", name)));
    for ((title, bars), x) in panels.iter().zip((LABELS..).step_by(PANEL)) {
        svg += &text(x, 0, " font-weight='bold'", title);
        let largest = bars.iter().map(|bar| bar.1).fold(0.0, f64::max);
        for (&(name, value), row) in bars.iter().zip(1..) {
            let (length, y) = ((LONGEST_BAR * value / largest).ceil() as usize, ROW * (row + 1) - 14);
            let colour = if name == highlighted { "#0969da" } else { "#8c959f" };
            svg += &format!("<rect x='{x}' y='{y}' width='{length}' height='18' fill='{colour}'/>\n");
            svg += &text(x + length + 6, row, "", &figure(value));
        }
    }
    svg + "</svg>\n"
}
