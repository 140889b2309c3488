//! The CEL rules by which the API server refuses a schedule at `kubectl apply`, besides those of its template.
//!
//! [`check`](super::check) repeats them all. It also finds a range that runs backwards, and every date that never comes.

use serde_json::{Value, json};

use super::expression::{FIELDS, Field, NICKNAMES, SHORTEST_PERIOD};
use super::messages::{self, NAME_LIMIT};
use super::run::SCHEDULED_AT_VARIABLE;
use crate::api::schema::cel::{push, require, require_of};
use crate::api::schema::duration;
use crate::api::schema::openapi::at;

/// Adds the rules to the schema of a whole object.
pub fn add_rules(object: &mut Value) {
    let message = format!("metadata.name {}", messages::NAME_TOO_LONG);
    push(object, json!({"rule": format!("size(self.metadata.name) <= {NAME_LIMIT}"), "message": message}));
    add_schedule_rules(at(object, "spec.schedule"));
    // CEL would also take an offset, and the API server's own zone. It fails on a name that it does not know.
    let is_zone = "self.matches('^[A-Z][-+_/A-Za-z0-9]*$') && self != 'Local' && timestamp(0).getHours(self) >= 0";
    require(at(object, "spec.timeZone"), is_zone, messages::ZONE);

    let template = at(object, "spec.template.spec");
    require(at(template, "type"), "self == 'Batch'", messages::NOT_A_BATCH);
    require(at(template, "stop"), "!self", messages::STOPPED);
    let own_variable = format!("self.name != '{SCHEDULED_AT_VARIABLE}'");
    require_of(at(template, "tasks[].env[]"), "name", &own_variable, messages::RESERVED_VARIABLE);
}

/// An expression for whether the text, in any case and after any spaces, begins with a match of `pattern`.
fn begins(pattern: &str) -> String {
    format!(r"self.matches(r'(?i)^\s*{pattern}')")
}

fn add_schedule_rules(schedule: &mut Value) {
    let (has_zone, is_period) = (begins("(cron_)?tz="), begins(r"@every(\s|$)"));
    require(schedule, &format!("!{has_zone}"), messages::ZONE_IN_SCHEDULE);

    let nicknames = NICKNAMES.map(|(nickname, _)| nickname).join("|");
    let is_known = format!("!{} || {is_period} || {}", begins("@"), begins(&format!(r"({nicknames})\s*$")));
    require(schedule, &is_known, messages::NICKNAME);
    let period = "duration(self.trim().substring(6).trim().lowerAscii())";
    let has_period = format!(
        "!{is_period} || {} && {period} >= duration('{SHORTEST_PERIOD}') && {period} <= duration('{}')",
        begins(&format!(r"@every\s+{}\s*$", duration::PATTERN.trim_matches(['^', '$']))),
        duration::LONGEST,
    );
    require(schedule, &has_period, messages::PERIOD);

    let is_other = format!("{has_zone} || {}", begins("@"));
    require(schedule, &format!("{is_other} || {}", begins(r"(\S+\s+){4}\S")), messages::FIVE_FIELDS);
    require(schedule, &format!("{is_other} || !{}", begins(r"(\S+\s+){5}\S")), messages::SIX_FIELDS);
    let has_five = begins(r"(\S+\s+){4}\S+\s*$");
    for (index, field) in FIELDS.iter().enumerate() {
        let is_valid = begins(&format!(r"(\S+\s+){{{index}}}{}(\s|$)", list_pattern(field)));
        require(
            schedule,
            &format!("{is_other} || !{has_five} || {is_valid}"),
            &format!("cannot be read; {}", field.advice()),
        );
    }

    let short_month = "(0*[2469]|11|feb|apr|jun|sep|nov)";
    let no_date = format!(r"(3[01]([-,]3[01])*\s+(0*2|feb)|31\s+{short_month}(,{short_month})*)");
    require(schedule, &format!("!{}", begins(&format!(r"(\S+\s+){{2}}{no_date}\s+[*?]\s*$"))), messages::NEVER);
}

/// A pattern for one field of a schedule.
fn list_pattern(field: &Field) -> String {
    let decades = (0..=field.most / 10).map(|tens| {
        let (first, last) = (field.least.saturating_sub(10 * tens), (field.most - 10 * tens).min(9));
        if tens == 0 { format!("[{first}-{last}]") } else { format!("{tens}[{first}-{last}]") }
    });
    let words: String = field.words.iter().map(|word| format!("|{word}")).collect();
    let value = format!("(0*({}){words})", Vec::from_iter(decades).join("|"));
    let item = format!("([*?]|{value}(-{value})?)(/0*[1-9][0-9]*)?");
    format!(",*{item}(,+{item})*,*")
}
