//! Keeps each row's results in a folder, prints them, and publishes them.

use std::fs;
use std::path::Path;

use crate::figures::{self, RESULTS_FILE, RowResult, chart, markdown};
use crate::harness::checkout;
use crate::rows;
use crate::samples::{Line, Measurement};

pub fn keep(folder: &Path, row: &str, measurement: &Measurement) {
    let result = RowResult {
        row: row.into(),
        date: jiff::Timestamp::now().strftime("%F").to_string(),
        machine: format!("{}-core {}", std::thread::available_parallelism().unwrap(), std::env::consts::ARCH),
        figures: measurement.lines.iter().map(Line::figure).collect(),
        costs: measurement.costs.clone(),
    };
    fs::write(folder.join(format!("{row}.json")), serde_json::to_vec(&result).unwrap()).unwrap();
    println!("{}", markdown::table(&[result]));
}

/// Prints all that the folder holds, and returns whether every target was met.
pub fn print(folder: &Path) -> bool {
    let results = read(folder, &row_names());
    println!("{}\n{}", markdown::table(&results), markdown::sums(&results));
    let missing = Vec::from_iter(row_names().into_iter().filter(|row| results.iter().all(|result| result.row != *row)));
    if !missing.is_empty() {
        println!("Not measured: {}.", missing.join(", "));
    }
    fs::write(folder.join("performance.svg"), chart::draw(&results)).unwrap();
    results.iter().flat_map(|result| &result.figures).all(|figure| figure.is_met)
}

/// Replaces the published results of these rows, and rewrites the pages that show them.
pub fn publish(folder: &Path, rows: &[&str]) {
    let read_file = |path: &str| fs::read_to_string(checkout().join(path)).unwrap();
    let published: Vec<_> = serde_json::from_str(&read_file(RESULTS_FILE)).unwrap();
    let results = figures::merge(&row_names(), &published, &read(folder, rows));
    for (path, text) in figures::files(&results, read_file) {
        fs::write(checkout().join(path), text).unwrap();
    }
}

fn row_names() -> Vec<&'static str> {
    rows::ALL.iter().map(|row| row.name).collect()
}

/// The results of those rows that have any. One that failed has none.
fn read(folder: &Path, rows: &[&str]) -> Vec<RowResult> {
    let files = rows.iter().filter_map(|row| fs::read(folder.join(format!("{row}.json"))).ok());
    files.map(|json| serde_json::from_slice(&json).unwrap()).collect()
}
