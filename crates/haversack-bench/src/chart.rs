//! A bar chart with one panel for each row.

use crate::report::Row;

const PANELS_ACROSS: usize = 2;
const PANEL_WIDTH: usize = 400;
const PANEL_HEIGHT: usize = 136;
const MARGIN: usize = 20;
const LABEL_WIDTH: usize = 76;
const LONGEST_BAR: f64 = 230.0;
const BAR_PITCH: usize = 22;
/// From top to bottom, with their colours.
const BARS: [(&str, &str); 4] =
    [("floor", "#d0d4d9"), ("haversack", "#1f6feb"), ("genai", "#8a929c"), ("rig", "#8a929c")];

pub fn svg(rows: &[Row]) -> String {
    let width = PANELS_ACROSS * PANEL_WIDTH + MARGIN;
    let height = rows.len().div_ceil(PANELS_ACROSS) * PANEL_HEIGHT + MARGIN;
    let panels: String = rows.iter().enumerate().map(|(index, row)| panel(index, row)).collect();
    format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}" role="img" font-family="sans-serif" font-size="13" fill="#1f2328">
<title>haversack beside genai, rig and bare reqwest. Shorter is better.</title>
<rect width="{width}" height="{height}" fill="#fff"/>
{panels}</svg>
"##
    )
}

fn panel(index: usize, row: &Row) -> String {
    let x = MARGIN + index % PANELS_ACROSS * PANEL_WIDTH;
    let y = MARGIN + index / PANELS_ACROSS * PANEL_HEIGHT;
    let largest = row.figures.iter().map(|(_, figure)| *figure).fold(0.0, f64::max);
    let mut lines = vec![
        format!(r#"<g transform="translate({x} {y})">"#),
        format!(r#"<text y="12" font-weight="bold">{}</text>"#, title(&row.name)),
    ];
    for (place, (client, colour)) in BARS.into_iter().enumerate() {
        let top = 24 + place * BAR_PITCH;
        let figure = row.figure(client);
        let baseline = top + 13;
        let length = figure / largest * LONGEST_BAR;
        let end = LABEL_WIDTH as f64 + length + 6.0;
        lines.extend([
            format!(r#"<text y="{baseline}">{client}</text>"#),
            format!(
                r#"<rect x="{LABEL_WIDTH}" y="{top}" width="{length:.1}" height="17" fill="{colour}"/>"#
            ),
            format!(r#"<text x="{end:.1}" y="{baseline}">{}</text>"#, row.show(figure)),
        ]);
    }
    lines.join("\n") + "\n</g>\n"
}

fn title(row: &str) -> &str {
    match row {
        "short_loop" => "CPU for one call and the answer",
        "long_loop" => "CPU for a loop of 100 steps",
        "stream" => "CPU for each streamed delta",
        "in_flight" => "Peak memory of 1,000 conversations",
        "crates" => "Crates in a one-tool program",
        "binary" => "Its stripped binary",
        other => other,
    }
}
