//! CronAllocations. Those under a cut are with the other failover tests.

mod plugin;
mod refusals;
mod runs;
