//! The sets of witnesses of a pod with `outageTolerance`: which it is told of, and which must be quiet before a fence.

use super::context::Context;
use crate::api::{Heartbeat, HeartbeatState, PodRecord, ValidatedSpec, WitnessRecord};
use crate::base::Millis;
use crate::fence::{add_set, drop_outgrown};
use crate::protocol::{Directive, Outage, Timings, WitnessSet};

/// The timings to record for a new pod.
///
/// With `outageTolerance` their grace covers it, so a release that knows no witnesses waits long enough.
pub fn recorded_timings(spec: &ValidatedSpec) -> Option<Timings> {
    let Timings { stop_after, grace } = spec.disconnect?;
    let beyond = spec.outage_tolerance.map_or(0, |tolerance| tolerance.0.saturating_sub(stop_after.0));
    Some(Timings { stop_after, grace: grace + Millis(beyond) })
}

/// The record for a new pod, whose directive gets the first set.
pub fn begin(ctx: &Context, spec: &ValidatedSpec, directive: &mut Directive) -> Option<WitnessRecord> {
    let (tolerance, grace) = (spec.outage_tolerance?, spec.disconnect?.grace);
    let mut record = WitnessRecord { tolerance, grace, sets: Vec::new(), unreachable: 0 };
    offer_members(ctx, &mut record, directive);
    Some(record)
}

/// Takes in what a live pod says of its witnesses, and tells it of the present ones.
pub fn follow(
    ctx: &Context,
    record: &mut PodRecord,
    heartbeat: &Option<Heartbeat>,
    directive: &mut Directive,
    last_outage: &mut Option<Outage>,
) {
    let Some(witnesses) = &mut record.witnesses else { return };
    if let Some(report) = ctx.recorded.report {
        drop_outgrown(&mut witnesses.sets, report.witness_set);
        witnesses.unreachable = report.unreachable_witnesses;
        *last_outage = report.last_outage.or(*last_outage);
    }
    // A silent pod would not hear of a new set, which would only be one more to clear.
    if heartbeat.as_ref().is_some_and(|heartbeat| heartbeat.state != HeartbeatState::Late) {
        offer_members(ctx, witnesses, directive);
    }
}

fn offer_members(ctx: &Context, record: &mut WitnessRecord, directive: &mut Directive) {
    let members = &ctx.seen.witnesses.members;
    if let Some(number) = add_set(&mut record.sets, members.iter().map(|member| member.id.clone()).collect()) {
        directive.witnesses = Some(WitnessSet { number, members: members.clone() });
    }
}
