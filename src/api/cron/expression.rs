//! Reads the text of `spec.schedule`, as a CronJob or classic cron would.
//!
//! croner searches the calendar, but its dialect is wider than ours and differs in corners: it takes a month's name for a
//! minute, `SUN-SUN` for every day, and `1/2` to include Sunday. So it is given only numbers that have been checked here.

use std::time::Duration;

use croner::Cron;

use super::messages;
use crate::api::schema::duration;
use crate::api::schema::problems::shown;
use crate::base::Millis;

pub const SHORTEST_PERIOD: Millis = Millis::seconds(5);

pub const NICKNAMES: [(&str, &str); 7] = [
    ("@hourly", "0 * * * *"),
    ("@daily", "0 0 * * *"),
    ("@midnight", "0 0 * * *"),
    ("@weekly", "0 0 * * 0"),
    ("@monthly", "0 0 1 * *"),
    ("@yearly", "0 0 1 1 *"),
    ("@annually", "0 0 1 1 *"),
];

#[derive(Clone, Debug, PartialEq)]
pub enum Expression {
    /// A whole number of seconds from one instant to the next.
    Every(Duration),
    /// Times of day, such as `30 2,14 * * *`: neither its minute nor its hour begins with `*`.
    FixedTimes(Box<Cron>),
    /// Any other five fields, such as `*/10 * * * *`.
    Wildcard(Box<Cron>),
}

pub struct Field {
    name: &'static str,
    pub least: u16,
    pub most: u16,
    /// Where `N/step` stops. Only for the day of the week is it below `most`, as 7 is another word for 0.
    last: u16,
    /// The words for `least` and the numbers after it.
    pub words: &'static [&'static str],
}

const MONTHS: [&str; 12] = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
const WEEKDAYS: [&str; 7] = ["sun", "mon", "tue", "wed", "thu", "fri", "sat"];

pub const FIELDS: [Field; 5] = [
    Field { name: "minute", least: 0, most: 59, last: 59, words: &[] },
    Field { name: "hour", least: 0, most: 23, last: 23, words: &[] },
    Field { name: "day of month", least: 1, most: 31, last: 31, words: &[] },
    Field { name: "month", least: 1, most: 12, last: 12, words: &MONTHS },
    Field { name: "day of week", least: 0, most: 7, last: 6, words: &WEEKDAYS },
];

impl Expression {
    /// Reads a schedule, or says what is wrong with it and the remedy.
    pub fn parse(text: &str) -> Result<Self, String> {
        let text = text.to_lowercase();
        let words: Vec<_> = text.split_ascii_whitespace().collect();
        match words[..] {
            [first, ..] if first.starts_with("tz=") || first.starts_with("cron_tz=") => {
                Err(messages::ZONE_IN_SCHEDULE.into())
            }
            ["@every", period] => match duration::parse(period, SHORTEST_PERIOD) {
                Some(period) => Ok(Self::Every(Duration::from_secs(period.duration().as_secs()))),
                None => Err(messages::PERIOD.into()),
            },
            ["@every", ..] => Err(messages::PERIOD.into()),
            [first, ..] if first.starts_with('@') => {
                match NICKNAMES.iter().find(|(nickname, _)| words == [*nickname]) {
                    Some((_, meaning)) => Self::parse(meaning),
                    None => Err(messages::NICKNAME.into()),
                }
            }
            [_, _, _, _, _] => Self::from_fields(&words),
            [_, _, _, _, _, _, ..] => Err(messages::SIX_FIELDS.into()),
            _ => Err(messages::FIVE_FIELDS.into()),
        }
    }

    fn from_fields(words: &[&str]) -> Result<Self, String> {
        let plain = FIELDS.iter().zip(words).map(|(field, word)| field.in_numbers(word));
        let plain = plain.collect::<Result<Vec<_>, _>>()?.join(" ");
        let cron = Box::new(plain.parse::<Cron>().map_err(|error| error.to_string())?);
        if never_fires(&cron) {
            return Err(messages::NEVER.into());
        }
        let has_wildcard = words[..2].iter().any(|word| word.starts_with(['*', '?']));
        Ok(if has_wildcard { Self::Wildcard(cron) } else { Self::FixedTimes(cron) })
    }
}

fn never_fires(Cron { pattern }: &Cron) -> bool {
    const LONGEST_MONTHS: [u16; 12] = [31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31];
    let longest = pattern.months.values().into_iter().map(|month| LONGEST_MONTHS[usize::from(month) - 1]).max();
    pattern.is_dow_wildcard() && pattern.days.values().into_iter().min() > longest
}

impl Field {
    /// What the author of a bad value is told.
    pub fn advice(&self) -> String {
        let Self { name, least, most, words, .. } = self;
        let words = words.first().zip(words.last()).map(|(first, last)| format!(" or {first} to {last}"));
        format!(
            "write the {name} as *, or with {least} to {most}{} in lists (a,b), ranges (a-b) and steps (*/n)",
            words.unwrap_or_default()
        )
    }

    /// The field as `*`, or as a list of ranges of numbers. That matters: of two day fields that are not `*`, either
    /// may match.
    fn in_numbers(&self, text: &str) -> Result<String, String> {
        let refuse = |item: &str| format!("has {} for its {}; {}", shown(item), self.name, self.advice());
        let items = text.split(',').filter(|item| !item.is_empty());
        let ranges = items.map(|item| self.range(item).ok_or_else(|| refuse(item))).collect::<Result<Vec<_>, _>>()?;
        if ranges.is_empty() {
            return Err(refuse(text));
        }
        Ok(if ranges.iter().any(|range| range == "*") { "*".into() } else { ranges.join(",") })
    }

    fn range(&self, item: &str) -> Option<String> {
        let (span, step) = match item.split_once('/') {
            Some((span, step)) => (span, Some(number(step).filter(|step| *step > 0)?)),
            None => (item, None),
        };
        let (first, last) = match (span, span.split_once('-')) {
            ("*" | "?", _) if step.is_none_or(|step| step == 1) => return Some("*".into()),
            ("*" | "?", _) => (self.least, self.last),
            (_, Some((first, last))) => {
                let first = self.value(first)?;
                // A range may end on the Sunday after its first day.
                (first, self.value(last).map(|value| if last == "sun" && first > 0 { 7 } else { value })?)
            }
            (_, None) => {
                let first = self.value(span)?;
                (first, if step.is_some() { self.last.max(first) } else { first })
            }
        };
        // A longer step names the first value alone, as this one does.
        let step = step.unwrap_or(1).min(self.most + 1);
        (first <= last).then(|| format!("{first}-{last}/{step}"))
    }

    fn value(&self, word: &str) -> Option<u16> {
        let named = (self.least..).zip(self.words).find(|(_, known)| **known == word).map(|(value, _)| value);
        named.or_else(|| number(word)).filter(|value| (self.least..=self.most).contains(value))
    }
}

fn number(word: &str) -> Option<u16> {
    word.parse().ok().filter(|_| !word.starts_with('+'))
}
