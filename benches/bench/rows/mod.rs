//! The rows of the benchmark, in the order of the table. Within a row, Cadenza and its peers take turns.

mod failover;
mod handoff;
mod memory;
mod neighbours;
mod outages;
mod schedules;
mod sets;
mod start;
mod thousands;
mod waiting;

use crate::samples::Measurement;

pub struct Row {
    pub name: &'static str,
    pub measure: fn() -> Measurement,
    /// It leaves so much behind that a new cluster is quicker than cleaning up.
    pub crowds: bool,
}

pub const ALL: &[Row] = &[
    Row { name: "handoff", measure: handoff::measure, crowds: false },
    Row { name: "start", measure: start::alone, crowds: false },
    Row { name: "prestart", measure: start::after_prestarts, crowds: false },
    Row { name: "healthy", measure: waiting::for_a_port, crowds: false },
    Row { name: "gate", measure: waiting::for_an_object, crowds: false },
    Row { name: "memory", measure: memory::four_tasks, crowds: false },
    Row { name: "idle", measure: memory::idle, crowds: false },
    Row { name: "checks", measure: memory::most_checks, crowds: false },
    Row { name: "failover", measure: failover::beside_a_deployment, crowds: false },
    Row { name: "failover-disk", measure: failover::with_a_disk, crowds: false },
    Row { name: "failover-image", measure: failover::with_a_looked_up_image, crowds: false },
    Row { name: "failover-leader", measure: failover::with_the_leader, crowds: false },
    Row { name: "failover-set", measure: failover::in_mid_rollout, crowds: false },
    Row { name: "failover-tolerant", measure: outages::failover, crowds: false },
    Row { name: "witness", measure: outages::witness, crowds: false },
    Row { name: "recovery", measure: outages::recovery, crowds: true },
    Row { name: "rollout", measure: sets::rollout, crowds: false },
    Row { name: "schedule", measure: schedules::start, crowds: false },
    Row { name: "schedules-idle", measure: schedules::idle, crowds: true },
    Row { name: "failover-schedules", measure: failover::as_schedules_come_due, crowds: true },
    Row { name: "failover-burst", measure: failover::during_a_burst, crowds: true },
    Row { name: "burst", measure: thousands::burst, crowds: true },
    Row { name: "set-scale", measure: sets::scale, crowds: true },
    Row { name: "gates", measure: thousands::gates, crowds: false },
    Row { name: "strangers", measure: thousands::strangers, crowds: true },
    Row { name: "neighbour-memory", measure: neighbours::memory, crowds: true },
    Row { name: "neighbour-wait", measure: neighbours::wait, crowds: true },
    Row { name: "scale", measure: thousands::scale, crowds: true },
];
