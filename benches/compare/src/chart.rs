//! The ratio to the best peer in each row, as an SVG bar chart on a logarithmic scale.

use crate::figures::{Results, digits};
use crate::rows::Rival;

const WIDTH: usize = 860;
const TOP: usize = 56;
const LINE: usize = 18;
const LABELS_END: f64 = 270.0;
/// Where a ratio of 1 lies, and how far away one of 2.
const PAR: f64 = 420.0;
const DOUBLING: f64 = 66.0;

fn x(ratio: f64) -> f64 {
    PAR + DOUBLING * ratio.clamp(0.25, 32.0).log2()
}

pub fn render(results: &[Results]) -> String {
    let bottom = TOP + LINE * results.len();
    let height = bottom + 12;
    let grid = [0.25, 0.5, 1.0, 2.0, 4.0, 8.0, 16.0, 32.0].map(|ratio| grid_line(ratio, bottom));
    let bars = results.iter().enumerate().map(|(n, row)| bar(row, TOP + LINE * n));
    let body: String = grid.into_iter().chain(bars).collect();
    format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" width="{WIDTH}" font-family="sans-serif" font-size="12" fill="#24292f">
<rect width="{WIDTH}" height="{height}" fill="#fff"/>
<text x="12" y="22" font-size="15" font-weight="bold">zmtp-mio against the best peer in each row: rate, or median delay (right of 1x is better)</text>
{body}</svg>
"##
    )
}

fn grid_line(ratio: f64, bottom: usize) -> String {
    let (x, text_y) = (x(ratio), TOP - 8);
    let colour = if ratio == 1.0 { "#24292f" } else { "#d8dee4" };
    format!(
        r#"<path d="M{x} {TOP}V{bottom}" stroke="{colour}"/><text x="{x}" y="{text_y}" text-anchor="middle">{ratio}x</text>
"#
    )
}

fn bar(results: &Results, top: usize) -> String {
    let (label, text_y) = (results.row.label.replace('`', ""), top + 13);
    let best = results.ratio(results.row.metric(), Rival::BestPeer);
    let (ratio, note) = best.map_or((1.0, "not measured".into()), |(ratio, peer)| {
        (ratio, format!("{}x {peer}", digits(ratio)))
    });
    let (left, right) = (x(ratio).min(PAR), x(ratio).max(PAR));
    let colour = if ratio >= 1.0 { "#1f77b4" } else { "#d95f02" };
    let (y, width, note_x) = (top + 3, right - left, right + 5.0);
    format!(
        r#"<text x="{LABELS_END}" y="{text_y}" text-anchor="end">{label}</text><rect x="{left:.1}" y="{y}" width="{width:.1}" height="12" fill="{colour}"/><text x="{note_x:.1}" y="{text_y}">{note}</text>
"#
    )
}
