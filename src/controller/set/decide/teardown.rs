//! The deletion of a set. The garbage collector does it, unless the replicas must stop in order.

use super::context::Context;
use super::effects::Effects;
use super::scale;
use crate::api::set::StartOrder;
use crate::base::Deadlines;
use crate::controller::allocation::view::FINALIZER;
use crate::controller::set::action::Action;

/// The garbage collector's finalizer for `kubectl delete --cascade=orphan`.
const ORPHAN: &str = "orphan";

/// Gives an `Ordered` set the finalizer, and takes it from any other.
pub fn keep_finalizer(ctx: &Context, deadlines: &mut Deadlines) -> Effects {
    match (ctx.policy.start_order, has(ctx, FINALIZER)) {
        (StartOrder::Ordered, false) => {
            let finalizers = [&ctx.seen.set.finalizers[..], &[FINALIZER.into()]].concat();
            Effects::attempt(ctx, Action::SetFinalizers(finalizers), deadlines)
        }
        (StartOrder::Parallel, true) => remove_finalizer(ctx, deadlines),
        _ => Effects::default(),
    }
}

pub fn advance(ctx: &Context, deadlines: &mut Deadlines) -> Effects {
    if !ctx.seen.set.deleting || !has(ctx, FINALIZER) {
        Effects::default()
    } else if ctx.replicas.is_empty() || has(ctx, ORPHAN) {
        remove_finalizer(ctx, deadlines)
    } else {
        scale::remove_from(ctx, 0, deadlines)
    }
}

fn has(ctx: &Context, finalizer: &str) -> bool {
    ctx.seen.set.finalizers.iter().any(|present| present == finalizer)
}

fn remove_finalizer(ctx: &Context, deadlines: &mut Deadlines) -> Effects {
    let others = ctx.seen.set.finalizers.iter().filter(|finalizer| *finalizer != FINALIZER);
    Effects::attempt(ctx, Action::SetFinalizers(others.cloned().collect()), deadlines)
}
