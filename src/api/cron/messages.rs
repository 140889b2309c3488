//! The words of the refusals that the API server and [`check`](super::check) share.

/// The longest name. A run's adds 11 characters, and is used as a label's value.
pub const NAME_LIMIT: usize = 52;
pub const NAME_TOO_LONG: &str = "leaves no room for the runs' suffixes; shorten it to at most 52 characters";
pub const FIVE_FIELDS: &str =
    "must have five fields: minute, hour, day of month, month and day of week, such as \"0 3 * * *\"";
pub const SIX_FIELDS: &str = "has more than five fields, and tools disagree on whether a sixth is seconds or years; \
                              write five, or a period such as \"@every 30s\"";
pub const ZONE_IN_SCHEDULE: &str = "may not name a zone; move it to spec.timeZone";
pub const NICKNAME: &str = "is not known; write @hourly, @daily, @midnight, @weekly, @monthly, @yearly or @every";
pub const PERIOD: &str = "needs a duration of at least 5s and at most 8760h after @every, such as 90s or 1h30m";
pub const NEVER: &str = "never fires, as none of its months has such a day; \
                         correct the date, or set spec.suspend to run it only by a trigger";
pub const ZONE: &str = "is not a known zone; write a name from the tz database, such as Europe/Berlin or UTC";
pub const NOT_A_BATCH: &str = "must be Batch, since a run has to end; remove it";
pub const STOPPED: &str = "would stop every run before it began; set spec.suspend instead";
pub const RESERVED_VARIABLE: &str = "is set by Cadenza for a schedule's tasks; choose another name";
pub const JOB_TEMPLATE: &str = "is a CronJob's field; put the tasks in spec.template.spec";
