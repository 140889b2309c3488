//! Time as a value, so that decisions never read a clock. Pure.

use std::ops::Add;
use std::time::Duration;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Nanoseconds on one machine's `CLOCK_BOOTTIME`. Moments of different machines are never compared.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Moment(pub u64);

impl Moment {
    /// Zero if `earlier` is in fact later.
    pub fn since(self, earlier: Moment) -> Duration {
        Duration::from_nanos(self.0.saturating_sub(earlier.0))
    }
}

impl Add<Duration> for Moment {
    type Output = Moment;

    fn add(self, span: Duration) -> Moment {
        Moment(self.0.saturating_add(u64::try_from(span.as_nanos()).unwrap_or(u64::MAX)))
    }
}

impl Add<Millis> for Moment {
    type Output = Moment;

    fn add(self, span: Millis) -> Moment {
        self + span.duration()
    }
}

/// A length of time, in milliseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Millis(#[schemars(with = "i64")] pub u64);

impl Millis {
    pub const fn seconds(seconds: u64) -> Self {
        Self(seconds * 1000)
    }

    pub const fn duration(self) -> Duration {
        Duration::from_millis(self.0)
    }
}

impl Add for Millis {
    type Output = Millis;

    fn add(self, other: Millis) -> Millis {
        Millis(self.0.saturating_add(other.0))
    }
}

impl From<Duration> for Millis {
    fn from(span: Duration) -> Self {
        Self(u64::try_from(span.as_millis()).unwrap_or(u64::MAX))
    }
}

/// Prints as users write durations: `250ms`, `1.5s`, `1h30m`.
impl std::fmt::Display for Millis {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if (1..1000).contains(&self.0) {
            return write!(f, "{}ms", self.0);
        }
        let (hours, minutes, millis) = (self.0 / 3_600_000, self.0 / 60_000 % 60, self.0 % 60_000);
        for (count, unit) in [(hours, 'h'), (minutes, 'm')] {
            if count > 0 {
                write!(f, "{count}{unit}")?;
            }
        }
        if millis > 0 || self.0 == 0 {
            let seconds = format!("{}.{:03}", millis / 1000, millis % 1000);
            write!(f, "{}s", seconds.trim_end_matches('0').trim_end_matches('.'))?;
        }
        Ok(())
    }
}

/// A time of day, for people to read and for waits that must survive a restart. Fencing never uses it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct WallTime(#[schemars(with = "String", extend("format" = "date-time"))] pub Timestamp);

impl WallTime {
    /// Zero if `earlier` is in fact later.
    pub fn since(self, earlier: WallTime) -> Duration {
        self.0.duration_since(earlier.0).try_into().unwrap_or_default()
    }

    pub fn whole_seconds(self) -> WallTime {
        WallTime(Timestamp::from_second(self.0.as_second()).unwrap_or(self.0))
    }

    pub fn plus(self, span: Duration) -> WallTime {
        WallTime(self.0.checked_add(span).unwrap_or(Timestamp::MAX))
    }
}

impl std::fmt::Display for WallTime {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:.0}", self.0)
    }
}

/// The present, on both clocks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Now {
    pub moment: Moment,
    pub wall: WallTime,
}

impl Now {
    pub fn wall_time_of(self, moment: Moment) -> WallTime {
        let millis = (i128::from(moment.0) - i128::from(self.moment.0)) / 1_000_000;
        let shift = jiff::SignedDuration::from_millis(millis as i64);
        WallTime(self.wall.0.checked_add(shift).unwrap_or(self.wall.0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_print_as_users_write_them() {
        let cases =
            [(0, "0s"), (250, "250ms"), (1500, "1.5s"), (10_000, "10s"), (60_000, "1m"), (5_401_000, "1h30m1s")];
        for (millis, text) in cases {
            assert_eq!(Millis(millis).to_string(), text);
        }
    }
}
