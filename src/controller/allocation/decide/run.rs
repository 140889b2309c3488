//! What begins a run.
//!
//! A run is every pod that serves one wish of the user's. It begins when the Allocation is created, edited, started
//! again or asked for a new pod, and it has a result once no successor is coming.

use super::context::{Context, live_record};
use super::{gates, scheduled};
use crate::api::{GateStatus, RunStatus, Status, ValidatedSpec};
use crate::podspec;

/// The status with the second part of its revision put back, if an earlier release has dropped that.
///
/// During an upgrade, that release's controller can write a status while the new CRD keeps the newer fields in the
/// spec. It would look like an edit, but the pod says that it was made from this very spec.
pub fn restore_extension(ctx: &Context) -> Option<Status> {
    let (spec, run) = (ctx.spec.filter(|spec| !spec.revision_extension.is_empty())?, &ctx.stored.run);
    let is_dropped = run.whole_revision() == (&spec.revision, "") && ctx.pod_is_current(run);
    ctx.recorded.pod.filter(|pod| is_dropped && pod.built_from == podspec::built_from(spec))?;
    let mut status = ctx.stored.clone();
    status.run.revision_extension.clone_from(&spec.revision_extension);
    status.pod.as_mut()?.revision_extension.clone_from(&spec.revision_extension);
    Some(status)
}

/// Begins a run if the spec has a new revision, if `spec.stop` has been cleared, or if the pod cannot apply an edit.
pub fn follow_spec(ctx: &Context, run: &mut RunStatus, gates: &mut Vec<GateStatus>) {
    let Some(spec) = ctx.spec.filter(|_| scheduled::ended_for_good(ctx).is_none()) else { return };
    if run.whole_revision() != spec.whole_revision() {
        *gates = gates::list(spec);
        begin(ctx, spec, run, gates);
        // An edit that is undone before the old pod was told to stop leaves that pod to serve the new run.
        let staying = live_record(ctx.stored).filter(|record| record.stopping.is_none());
        if staying.is_some_and(|record| record.whole_revision() == spec.whole_revision()) {
            run.first_epoch = ctx.stored.epoch;
            gates::open_those_passed(ctx, gates);
        }
    } else if run.stopped && !spec.stop {
        begin(ctx, spec, run, gates);
    }
    if ctx.is_pod_too_old() && ctx.pod_is_current(run) && live_record(ctx.stored).is_some() {
        begin(ctx, spec, run, gates);
    }
    run.stopped = spec.stop;
}

pub fn begin(ctx: &Context, spec: &ValidatedSpec, run: &mut RunStatus, gates: &mut [GateStatus]) {
    *run = RunStatus {
        revision: spec.revision.clone(),
        revision_extension: spec.revision_extension.clone(),
        first_epoch: ctx.stored.epoch + 1,
        ..RunStatus::default()
    };
    gates::reset(gates, |_| true);
}
