//! The instants that an expression names in a time zone.
//!
//! When the zone's clocks change, it follows classic cron. A fixed time of day fires once: at the end of the gap if it is
//! lost, and the first time if it is repeated. A wildcard fires whenever the clocks show a time that matches.

use std::sync::LazyLock;
use std::time::Duration;

use croner::Cron;
use jiff::civil::DateTime;
use jiff::tz::{AmbiguousOffset, TimeZone, TimeZoneDatabase};
use jiff::{SignedDuration, Timestamp, Zoned};

use super::expression::Expression;
use super::messages;
use crate::api::schema::problems::nearest;
use crate::base::WallTime;

const SECOND: SignedDuration = SignedDuration::from_secs(1);
const DAY: SignedDuration = SignedDuration::from_hours(24);

/// The zones that are built into the program, since its image has no files.
static ZONES: LazyLock<TimeZoneDatabase> = LazyLock::new(TimeZoneDatabase::bundled);

#[derive(Clone, Debug, PartialEq)]
pub struct Schedule {
    pub(super) expression: Expression,
    pub(super) zone: TimeZone,
}

/// The instants in a stretch of time.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Passed {
    pub count: u64,
    pub latest: WallTime,
    /// The one before that, if there are two.
    pub previous: Option<WallTime>,
}

/// The zone with this name. Its case counts, as it does to the API server.
pub fn zone(name: &str) -> Result<TimeZone, String> {
    if let Some(zone) = ZONES.get(name).ok().filter(|zone| zone.iana_name() == Some(name)) {
        return Ok(zone);
    }
    let known: Vec<_> = ZONES.available().collect();
    Err(match nearest(name, known.iter().map(|known| known.as_str())) {
        Some(meant) => format!("is not a known zone; did you mean {meant}?"),
        None => messages::ZONE.into(),
    })
}

impl Schedule {
    /// The first instant that is later than `time`. `@every` counts from `time`, so give it the last instant.
    pub fn next_after(&self, time: WallTime) -> Option<WallTime> {
        let time = time.whole_seconds().0;
        let next = match &self.expression {
            Expression::Every(period) => time.checked_add(*period).ok(),
            Expression::FixedTimes(cron) => self.next_fixed_time(cron, time),
            Expression::Wildcard(cron) => self.next_match(cron, time),
        };
        next.map(WallTime)
    }

    /// Every instant that is later than `time`, in order.
    pub fn after(&self, time: WallTime) -> impl Iterator<Item = WallTime> {
        std::iter::successors(self.next_after(time), |last| self.next_after(*last))
    }

    /// The instants after `from`, up to and with `to`. Its cost grows with the days between them, not the instants.
    pub fn passed(&self, from: WallTime, to: WallTime) -> Option<Passed> {
        let (mut passed, mut counted_until, mut count) = (None::<Passed>, from, 0);
        while let Some(next) = self.next_after(counted_until).filter(|next| *next <= to) {
            // The last two are always found one by one.
            let leap = self.leap(counted_until, next, to);
            if let Some((more, until)) = leap.filter(|(_, until)| self.after(*until).nth(1).is_some_and(|it| it <= to))
            {
                (count, counted_until) = (count + more, until);
            } else {
                (count, counted_until) = (count + 1, next);
                passed = Some(Passed { count, latest: next, previous: passed.map(|passed| passed.latest) });
            }
        }
        passed
    }

    /// A stretch from `from` whose instants need no search: how many it has, and its end. `next` is the first of them.
    fn leap(&self, from: WallTime, next: WallTime, to: WallTime) -> Option<(u64, WallTime)> {
        let Cron { pattern } = match &self.expression {
            Expression::Every(period) => {
                let count = (to.since(next).as_secs() / period.as_secs()).checked_sub(2)?;
                return Some((count + 1, next.plus(Duration::from_secs(count * period.as_secs()))));
            }
            Expression::FixedTimes(cron) | Expression::Wildcard(cron) => &**cron,
        };
        let midnight = self.local(next).start_of_day().ok()?.timestamp();
        let (eve, end) = (midnight - SECOND, midnight.checked_add(DAY - SECOND).ok()?);
        let is_plain_day = self.zone.following(eve - DAY).next().is_none_or(|change| change.timestamp() > end);
        let count = pattern.hours.values().len() * pattern.minutes.values().len();
        (is_plain_day && from.0 <= eve).then_some((count as u64, WallTime(end)))
    }

    pub fn zone_name(&self) -> &str {
        self.zone.iana_name().unwrap_or("UTC")
    }

    /// An instant as the zone's clocks show it.
    pub fn local(&self, time: WallTime) -> Zoned {
        time.0.to_zoned(self.zone.clone())
    }

    fn next_fixed_time(&self, cron: &Cron, after: Timestamp) -> Option<Timestamp> {
        let mut shown = self.zone.to_datetime(after);
        loop {
            shown = next_shown(cron, shown)?;
            let instant = match self.zone.to_ambiguous_timestamp(shown).offset() {
                AmbiguousOffset::Unambiguous { offset } | AmbiguousOffset::Fold { before: offset, .. } => {
                    offset.to_timestamp(shown).ok()?
                }
                AmbiguousOffset::Gap { after: offset, .. } => {
                    let before_gap = offset.to_timestamp(shown).ok()?;
                    self.zone.following(before_gap).next()?.timestamp()
                }
            };
            if instant > after {
                return Some(instant);
            }
        }
    }

    /// Searches one stretch of constant offset after another.
    fn next_match(&self, cron: &Cron, mut after: Timestamp) -> Option<Timestamp> {
        let (mut offset, mut changes) = (self.zone.to_offset(after), self.zone.following(after));
        loop {
            let instant = offset.to_timestamp(next_shown(cron, offset.to_datetime(after))?).ok()?;
            let Some(change) = changes.next().filter(|change| change.timestamp() <= instant) else {
                return Some(instant);
            };
            (offset, after) = (change.offset(), change.timestamp() - SECOND);
        }
    }
}

fn next_shown(cron: &Cron, after: DateTime) -> Option<DateTime> {
    cron.find_next_occurrence(&after, false).ok()
}
