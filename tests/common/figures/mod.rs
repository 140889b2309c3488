//! The benchmark's published figures: from its results to the pages that show them. Pure.
//!
//! The results are committed, so a run of some rows leaves the others as they were, and a test can hold the pages to
//! the results with no cluster.

pub mod chart;
pub mod markdown;
mod results;

pub use self::results::*;

pub const RESULTS_FILE: &str = "benches/results.json";

/// The result of each of `rows`: its new one if it has any, or else its published one.
pub fn merge(rows: &[&str], published: &[RowResult], new: &[RowResult]) -> Vec<RowResult> {
    rows.iter().filter_map(|row| new.iter().chain(published).find(|result| result.row == *row)).cloned().collect()
}

/// The path and the new text of each file that holds results. `read` gives a file's present text.
pub fn files(results: &[RowResult], read: impl Fn(&str) -> String) -> [(&'static str, String); 4] {
    let (table, when) = (markdown::table(results), markdown::when_and_where(results));
    let figures = format!("![Cadenza beside its peers](performance.svg)\n\n{table}\n{when}");
    let page = fill(&fill(&read("docs/performance.md"), "figures", &figures), "sums", &markdown::sums(results));
    let headlines = format!("{}\n{when}", markdown::headlines(results));
    let rows = Vec::from_iter(results.iter().map(|result| serde_json::to_string(result).unwrap()));
    [
        (RESULTS_FILE, format!("[\n{}\n]\n", rows.join(",\n"))),
        ("README.md", fill(&read("README.md"), "figures", &headlines)),
        ("docs/performance.md", page),
        ("docs/performance.svg", chart::draw(results)),
    ]
}

/// Replaces what is between the markers of `place`.
fn fill(page: &str, place: &str, content: &str) -> String {
    let (begin, end) = (format!("<!-- begin {place}: written by make bench -->"), format!("<!-- end {place} -->"));
    let (before, rest) = page.split_once(&begin).expect(&begin);
    let (_, after) = rest.split_once(&end).expect(&end);
    format!("{before}{begin}\n\n{content}\n{end}{after}")
}
