//! The figures in the README and in docs/performance.md are those of the benchmark's committed results.

use std::path::Path;

use crate::figures::{self, RESULTS_FILE, RowResult};

fn read(path: &str) -> String {
    std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(path)).unwrap()
}

fn published() -> Vec<RowResult> {
    serde_json::from_str(&read(RESULTS_FILE)).unwrap()
}

#[test]
fn the_pages_show_the_committed_results() {
    for (path, text) in figures::files(&published(), read).into_iter().filter(|(path, _)| *path != RESULTS_FILE) {
        assert!(read(path) == text, "{path} does not show what {RESULTS_FILE} holds; run hack/bench publish");
    }
}

#[test]
fn a_run_of_one_row_changes_its_line_in_each_table_and_no_other() {
    let published = published();
    let rows = Vec::from_iter(published.iter().map(|result| result.row.as_str()));
    let mut memory = published.iter().find(|result| result.row == "memory").unwrap().clone();
    memory.figures[0].ours.median = 98_765.0;

    let files = figures::files(&figures::merge(&rows, &published, &[memory]), read);
    for (path, text) in files.into_iter().filter(|(path, _)| path.ends_with(".md")) {
        let before = read(path);
        assert_eq!(text.lines().count(), before.lines().count(), "{path}");
        let changed = Vec::from_iter(text.lines().zip(before.lines()).filter(|(new, old)| new != old));
        assert!(matches!(changed[..], [(new, _)] if new.contains("four tasks | 98765 MiB")), "{path}: {changed:?}");
    }
}
