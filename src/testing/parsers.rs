//! Seeded property tests: good samples are mangled, and put to the checks in [`crate::testing::fuzzing`].

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::testing::fuzzing;
use crate::testing::samples::samples;

const SCRAPS: &[&str] = &[
    "",
    "0",
    "-1",
    "4294967295",
    "18446744073709551615",
    "1e999",
    "null",
    "true",
    "\"\"",
    "[]",
    "{}",
    "[",
    "{",
    "\"",
    ",",
    ":",
    ".",
    "*",
    "&a",
    "*a",
    "- ",
    "\n",
    "\n  ",
    "\t",
    "é",
    "\\u001b",
    "\u{1b}",
    "ms",
    "h",
];

/// Replaces whole words, so that much of what it makes still parses and reaches the code behind the parser.
fn mangle(sample: &str, edits: &[(Index, &str, bool)]) -> Vec<u8> {
    let mut text = sample.to_owned();
    for (place, scrap, is_aimed_at_numbers) in edits {
        let is_part = |letter: char| letter.is_ascii_digit() || (!is_aimed_at_numbers && letter.is_alphabetic());
        let from = text.floor_char_boundary(place.index(text.len() + 1));
        let inside = text[from..].find(is_part).map_or(from, |offset| from + offset);
        let start = text[..inside].trim_end_matches(is_part).len();
        let end = text.len() - text[inside..].trim_start_matches(is_part).len();
        text.replace_range(start..end, scrap);
    }
    text.into_bytes()
}

fn assert_withstands_mangling(check: fn(&[u8]) -> bool, samples: &[impl AsRef<str>]) {
    let samples = Vec::from_iter(samples.iter().map(AsRef::as_ref));
    samples.iter().for_each(|sample| assert!(check(sample.as_bytes()), "{sample}"));
    let edits = prop::collection::vec((any::<Index>(), select(SCRAPS), any::<bool>()), 1..3);
    let config = Config { cases: 300, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() };
    let accepted = std::cell::Cell::new(0);
    let result = TestRunner::new(config).run(&(any::<Index>(), edits), |(which, edits)| {
        accepted.set(accepted.get() + u32::from(check(&mangle(samples[which.index(samples.len())], &edits))));
        Ok(())
    });
    result.unwrap();
    assert!((3..297).contains(&accepted.get()), "{} accepted: one side is hardly tested", accepted.get());
}

#[test]
fn a_mangled_shim_message_upsets_neither_side() {
    let lines = samples("to-shim.jsonl").concat() + &samples("from-shim.jsonl").concat();
    assert_withstands_mangling(fuzzing::shim_message, &lines.lines().collect::<Vec<_>>());
}

#[test]
fn mangled_saved_state_is_refused_or_carried_on_from() {
    assert_withstands_mangling(fuzzing::saved_state, &samples("state.json"));
}

#[test]
fn saved_state_that_is_torn_anywhere_is_refused() {
    for text in samples("state.json") {
        let whole = text.trim_end().as_bytes();
        for length in (0..whole.len()).step_by(61).chain([whole.len() - 1]) {
            let zeroed = [&whole[..length], &vec![0; whole.len() - length]].concat();
            assert!(!fuzzing::saved_state(&whole[..length]) && !fuzzing::saved_state(&zeroed), "at byte {length}");
        }
    }
}

#[test]
fn a_mangled_report_is_refused_or_cut_down_to_size() {
    let mut reports = samples("report.json");
    reports.push(reports[0].replace("exited with", &"long ".repeat(100)));
    assert_withstands_mangling(fuzzing::report, &reports);
}

#[test]
fn a_mangled_duration_is_refused_by_name_or_prints_as_it_reads() {
    assert_withstands_mangling(fuzzing::duration, &["0", "1.5s", "1h30m10s", "250ms", "8760h"]);
}

#[test]
fn a_mangled_json_path_is_refused_by_name_or_finds_each_value_once() {
    let paths = [
        "{.status.count}",
        "status.*",
        "..type",
        ".status.conditions[0].type",
        r#"{.status.conditions[?(@.type=="Ready")].status}"#,
    ];
    assert_withstands_mangling(fuzzing::json_path, &paths);
}

#[test]
fn a_mangled_manifest_is_refused_with_a_line_or_has_a_plan() {
    let mut manifests = samples("allocation.json");
    manifests.push(include_str!("../../examples/lifecycle.yaml").into());
    assert_withstands_mangling(fuzzing::manifest, &manifests);
}

#[test]
fn a_mangled_job_or_workload_is_refused_or_converts_to_something_valid() {
    let files = [
        include_str!("../../tests/jobs/shop.nomad.hcl"),
        include_str!("../../tests/jobs/shop.json"),
        include_str!("../../tests/jobs/workloads.yaml"),
    ];
    assert_withstands_mangling(super::converting::conversion, &files);
}
