//! Medians as bars, in SVG. Each group of bars has its own linear scale.

use super::results::{Figure, RowResult, short};

const STEP: usize = 20;
const BAR_START: f64 = 230.0;
const LONGEST_BAR: f64 = 400.0;

pub fn draw(results: &[RowResult]) -> String {
    let figures = results.iter().flat_map(|result| &result.figures);
    let drawn: Vec<_> = figures.filter(|figure| figure.caption.is_some() && figure.theirs.is_some()).collect();
    let (mut body, mut y) = (String::new(), 0);
    for group in drawn.chunk_by(|one, other| one.caption == other.caption) {
        let Figure { caption, unit, ours, .. } = group[0];
        y += STEP + 10;
        body += &format!("<text x='12' y='{y}' font-weight='bold'>{}</text>\n", caption.as_deref().unwrap_or_default());
        let peers = group.iter().filter_map(|figure| Some((figure.peer.as_str(), figure.theirs?.median, "#9aa4af")));
        let bars: Vec<_> = std::iter::once(("Cadenza", ours.median, "#0969da")).chain(peers).collect();
        let greatest = bars.iter().map(|bar| bar.1).fold(f64::MIN_POSITIVE, f64::max);
        for (name, value, colour) in bars {
            y += STEP;
            let width = (LONGEST_BAR * value / greatest).max(1.0);
            body += &format!("<text x='{}' y='{y}' text-anchor='end'>{name}</text>", BAR_START - 8.0);
            body += &format!("<rect x='{BAR_START}' y='{}' width='{width:.1}' height='14' fill='{colour}'/>", y - 12);
            body += &format!("<text x='{:.1}' y='{y}'>{} {unit}</text>\n", BAR_START + width + 6.0, short(value));
        }
    }
    format!(
        "<svg xmlns='http://www.w3.org/2000/svg' width='720' height='{}' font-family='sans-serif' font-size='13'>\n\
         <rect width='100%' height='100%' fill='white'/>\n{body}</svg>\n",
        y + STEP
    )
}
