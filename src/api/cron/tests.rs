use std::time::Duration;

use jiff::civil::DateTime;
use jiff::{SignedDuration, ToSpan};
use serde_json::{Value, json};

use super::expression::Expression;
use super::{Occasion, Schedule, check, run_name, run_spec, schedule};
use crate::base::WallTime;

fn time(text: &str) -> WallTime {
    WallTime(text.parse().unwrap())
}

fn in_zone(text: &str, zone: &str) -> Schedule {
    Schedule { expression: Expression::parse(text).unwrap(), zone: schedule::zone(zone).unwrap() }
}

/// The first instants of 2027, which begins on a Friday.
fn first(count: usize, text: &str) -> Vec<String> {
    let schedule = in_zone(text, "UTC");
    schedule
        .after(time("2026-12-31T23:59:59Z"))
        .take(count)
        .map(|it| it.0.strftime("%m-%d %a %H:%M").to_string())
        .collect()
}

#[test]
fn a_schedule_as_people_type_it_means_what_it_does_to_a_cron_job_or_to_classic_cron() {
    for (typed, plain) in [
        ("  0\t3  *  *   * \n", "0 3 * * *"),
        ("00 03 01 01 *", "0 3 1 1 *"),
        ("0 3 * Jan-MAR mon-Fri", "0 3 * 1-3 1-5"),
        ("0 3 * * 7", "0 3 * * 0"),
        ("0 3 * * 5-7", "0 3 * * 0,5,6"),
        ("0 3 * * FRI-SUN", "0 3 * * 0,5,6"),
        ("0 3 * * SUN-SUN", "0 3 * * 0"),
        ("0 3 * * 0-7", "0 3 * * *"),
        ("0 3 * * 1/2", "0 3 * * 1,3,5"),
        ("0 3 * * */3", "0 3 * * 0,3,6"),
        ("? 3 ? ? MON", "* 3 * * 1"),
        ("0 3 15 * ?", "0 3 15 * *"),
        ("0 3 */1 * MON", "0 3 * * 1"),
        ("0 3 5,* * MON", "0 3 * * 1"),
        ("5/20 * * * *", "5,25,45 * * * *"),
        ("*/90 * * * *", "0 * * * *"),
        ("1-9/65535 * * * *", "1 * * * *"),
        ("1,,2, * * * *", "1,2 * * * *"),
        ("0 0 */10 */5 *", "0 0 1,11,21,31 1,6,11 *"),
        ("@DAILY", "0 0 * * *"),
        ("@midnight", "0 0 * * *"),
        ("@weekly", "0 0 * * 0"),
        ("@annually", "0 0 1 1 *"),
    ] {
        assert_eq!(first(70, typed), first(70, plain), "{typed}");
    }
}

#[test]
fn of_two_day_fields_that_are_restricted_either_may_match() {
    assert_eq!(first(3, "0 0 5 * MON"), ["01-04 Mon 00:00", "01-05 Tue 00:00", "01-11 Mon 00:00"]);
    assert_eq!(first(3, "0 0 */9 * MON"), ["01-01 Fri 00:00", "01-04 Mon 00:00", "01-10 Sun 00:00"]);
    assert_eq!(first(2, "0 0 30 2 MON"), ["02-01 Mon 00:00", "02-08 Mon 00:00"]);
    assert_eq!(first(2, "0 0 29 2 *"), ["02-29 Tue 00:00", "02-29 Sun 00:00"]);
}

#[test]
fn a_period_counts_whole_seconds_from_the_last_instant() {
    let schedule = in_zone("@Every  1M30.9s", "Europe/Berlin");
    assert_eq!(schedule.next_after(time("2027-01-01T00:00:07.5Z")), Some(time("2027-01-01T00:01:37Z")));
}

#[test]
fn a_bad_schedule_is_told_what_is_wrong_and_the_remedy() {
    for (text, words) in [
        ("", "must have five fields"),
        ("0 3 * *", "must have five fields"),
        ("0\u{a0}3 * * *", "must have five fields"),
        ("0 0 3 * * *", "seconds or years"),
        ("0 0 3 * * * 2030", "seconds or years"),
        ("TZ=UTC 0 3 * * *", "spec.timeZone"),
        ("CRON_TZ=UTC @daily", "spec.timeZone"),
        ("@reboot", "write @hourly"),
        ("@daily 3", "write @hourly"),
        ("@every", "at least 5s"),
        ("@every 4s", "at least 5s"),
        ("@every 1d", "such as 90s"),
        ("60 * * * *", "has 60 for its minute; write the minute as *, or with 0 to 59"),
        ("jan * * * *", "has jan for its minute"),
        ("* 24 * * *", "has 24 for its hour"),
        ("* 22-2 * * *", "has 22-2 for its hour"),
        ("* * 0 * *", "has 0 for its day of month"),
        ("* * L * *", "for its day of month"),
        ("* * * mon *", "1 to 12 or jan to dec"),
        ("* * * * 8", "has 8 for its day of week"),
        ("* * * * 1#2", "for its day of week"),
        ("*/0 * * * *", "has */0 for its minute"),
        ("/5 * * * *", "has /5 for its minute"),
        (", * * * *", "has , for its minute"),
        ("+1 * * * *", "has +1 for its minute"),
        ("0 0 30 2 *", "never fires"),
        ("0 0 31 2-6/2,nov ?", "never fires"),
    ] {
        let why = Expression::parse(text).expect_err(text);
        assert!(why.contains(words), "{text}: {why}");
    }
}

/// A year's instants by the rule, from a clock that is read every quarter of an hour.
fn by_the_clock(
    schedule: &Schedule,
    year: [WallTime; 2],
    is_fixed: bool,
    matches: fn(DateTime) -> bool,
) -> Vec<WallTime> {
    let (mut instants, mut latest_shown) = (Vec::new(), schedule.local(year[0]).datetime());
    for instant in year[0].0.series(15.minutes()).skip(1).map(WallTime).take_while(|instant| *instant <= year[1]) {
        let shown = schedule.local(instant).datetime();
        let mut newly_passed = latest_shown.series(15.minutes()).skip(1).take_while(|passed| *passed <= shown);
        if if is_fixed { newly_passed.any(matches) } else { matches(shown) } {
            instants.push(instant);
        }
        latest_shown = latest_shown.max(shown);
    }
    instants
}

#[test]
fn a_year_in_several_zones_has_each_fixed_time_once_and_each_wildcard_whenever_it_is_shown() {
    type Matches = fn(DateTime) -> bool;
    let expressions: [(&str, bool, Matches); 7] = [
        ("30 2 * * *", true, |it| (it.hour(), it.minute()) == (2, 30)),
        ("0 0 * * *", true, |it| (it.hour(), it.minute()) == (0, 0)),
        ("15,45 1-3,23 * * *", true, |it| matches!((it.hour(), it.minute()), (1..=3 | 23, 15 | 45))),
        ("0 2 * * SUN", true, |it| (it.hour(), it.minute(), it.weekday().to_sunday_zero_offset()) == (2, 0, 0)),
        ("*/30 1,2 * * *", false, |it| matches!((it.hour(), it.minute()), (1 | 2, 0 | 30))),
        ("45 */2 * * *", false, |it| it.hour() % 2 == 0 && it.minute() == 45),
        ("0 * 1-14 * *", false, |it| it.minute() == 0 && it.day() <= 14),
    ];
    // Their clocks change at 2, at midnight, by half an hour, by two hours, and not at all.
    let zones = ["Europe/Berlin", "America/New_York", "America/Santiago", "Australia/Lord_Howe", "Antarctica/Troll"];
    let year = [time("2027-01-01T00:00:00Z"), time("2028-01-01T00:00:00Z")];
    for zone in zones.into_iter().chain(["Asia/Kathmandu"]) {
        for (text, is_fixed, matches) in expressions {
            let schedule = in_zone(text, zone);
            let expected = by_the_clock(&schedule, year, is_fixed, matches);
            let found = Vec::from_iter(schedule.after(year[0]).take_while(|instant| *instant <= year[1]));
            assert_eq!(found, expected, "{text} in {zone}");
            let passed = schedule.passed(year[0], year[1]).unwrap();
            let last_two = [passed.previous.unwrap(), passed.latest];
            assert_eq!(
                (passed.count, &last_two),
                (expected.len() as u64, expected.last_chunk().unwrap()),
                "{text} in {zone}"
            );
        }
        assert_eq!(in_zone("30 2 * * *", zone).passed(year[0], year[1]).unwrap().count, 365, "{zone}");
    }
}

#[test]
fn a_repeated_hour_does_not_repeat_a_fixed_time_wherever_in_it_the_search_begins() {
    let (fixed, wildcard) = (in_zone("30 2 * * *", "Europe/Berlin"), in_zone("30 * * * *", "Europe/Berlin"));
    let second_two_o_clock = time("2027-10-31T01:00:00Z");
    assert_eq!(fixed.next_after(second_two_o_clock), Some(time("2027-11-01T01:30:00Z")));
    assert_eq!(wildcard.next_after(second_two_o_clock), Some(time("2027-10-31T01:30:00Z")));
}

#[test]
fn instants_are_counted_exactly_over_any_stretch() {
    let from = time("2027-03-01T10:00:00Z");
    for (text, period) in [("* * * * *", 60), ("@every 7s", 7)] {
        let schedule = in_zone(text, "Europe/Berlin");
        for seconds in [0, 6, 7, 14, 21, 28, 59, 60, 61, 86_400, 7 * 86_400 + 5, 400 * 86_400] {
            let (count, passed) = (seconds / period, schedule.passed(from, from.plus(Duration::from_secs(seconds))));
            let nth = |number: u64| (number > 0).then(|| from.plus(Duration::from_secs(number * period)));
            assert_eq!(
                passed.map_or((0, None, None), |it| (it.count, Some(it.latest), it.previous)),
                (count, nth(count), nth(count.saturating_sub(1))),
                "{text} for {seconds} s"
            );
        }
        assert_eq!(schedule.passed(from, WallTime(from.0 - SignedDuration::from_hours(1))), None);
    }
}

fn spec(changes: Value) -> Value {
    let mut spec = json!({"schedule": "@daily", "template": {"spec": {"tasks": [{"name": "a", "image": "a"}]}}});
    spec.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    spec
}

#[test]
fn every_problem_of_a_spec_is_told_at_once() {
    let tasks = json!([{"name": "a", "image": "a", "env": [{"name": "CADENZA_SCHEDULED_AT"}]}]);
    let bad = spec(json!({"schedule": "0 0 30 2 *", "timeZone": "europe/berlin", "concurrencyPolicy": "forbid",
        "template": {"spec": {"type": "Service", "stop": true, "tasks": tasks}}}));
    let problems = check(&"a".repeat(53), &bad).unwrap_err();
    let fields = Vec::from_iter(problems.iter().map(|problem| problem.field.trim_start_matches("spec.template.spec.")));
    let expected = ["metadata.name", "spec.concurrencyPolicy", "spec.schedule", "spec.timeZone", "type", "stop"];
    assert_eq!(fields, [&expected[..], &["tasks[0].env[0].name"]].concat());
    assert!(problems[3].message.ends_with("did you mean Europe/Berlin?"), "{}", problems[3]);
}

#[test]
fn a_spec_of_any_shape_is_refused_and_does_not_panic() {
    for field in ["schedule", "timeZone", "history", "template"] {
        for value in [json!(""), json!("Etc/Unknown"), json!(7), json!([]), json!({"spec": 1}), json!({"spec": {}})] {
            assert!(check("a", &spec(json!({field: value}))).is_err(), "{field}: {value}");
        }
    }
}

#[test]
fn a_run_is_a_batch_with_its_time_and_the_longest_name_fits() {
    let (name, scheduled_at) = ("a".repeat(52), time("2286-01-01T03:00:00Z"));
    let run = run_spec(&check(&name, &spec(json!({}))).unwrap().written_template, scheduled_at);
    assert_eq!(run["type"], "Batch");
    assert_eq!(run["tasks"][0]["env"], json!([{"name": "CADENZA_SCHEDULED_AT", "value": "2286-01-01T03:00:00Z"}]));
    for trigger in ["", "Any/ID"] {
        let name = run_name(&name, "uid", &Occasion { scheduled_at, trigger: trigger.into() });
        assert_eq!(crate::api::check(&name, &run).err(), None);
    }
}
