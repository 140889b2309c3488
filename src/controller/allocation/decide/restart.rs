//! The restart annotation: each request is acted on once, and answered in `status.restart`.

use super::context::{Context, live_record};
use super::{run, scheduled};
use crate::api::request::earlier_ids;
use crate::api::{GateStatus, RestartAnnotation, RestartScope, RestartState, RestartStatus, RunStatus};
use crate::base::excerpt;
use crate::protocol::{Directive, MESSAGE_LIMIT, RestartRequest};

/// Acts on a new request: a new pod means a new run, and a restart in place goes to the pod as a directive.
pub fn take_request(
    ctx: &Context,
    restart: &mut Option<RestartStatus>,
    directive: &mut Option<Directive>,
    run: &mut RunStatus,
    gates: &mut [GateStatus],
) {
    let Some(text) = &ctx.seen.allocation.restart_request else { return };
    let request = text.parse::<RestartAnnotation>();
    let id = request.as_ref().map_or_else(|_| excerpt(text, MESSAGE_LIMIT), |request| request.id.clone());
    let Some(earlier) = earlier_ids(&id, restart.as_ref().map(|last| (&last.id, &last.earlier))) else { return };
    // A new pod needs no answer from the old one, so it need not queue behind a request that does.
    let must_queue = !request.as_ref().is_ok_and(|request| request.scope == RestartScope::NewPod);
    if must_queue && restart.as_ref().is_some_and(|last| last.state == RestartState::Pending) {
        return;
    }
    let answer =
        request.map_err(|error| error.to_string()).and_then(|request| act(ctx, request, directive, run, gates));
    let (state, message) = match answer {
        Ok(state) => (state, String::new()),
        Err(why) => (RestartState::Refused, why),
    };
    *restart = Some(RestartStatus { id, state, message, earlier });
}

fn act(
    ctx: &Context,
    RestartAnnotation { id, scope }: RestartAnnotation,
    directive: &mut Option<Directive>,
    run: &mut RunStatus,
    gates: &mut [GateStatus],
) -> Result<RestartState, String> {
    if let Some(cron) = scheduled::ended_for_good(ctx) {
        return Err(format!("a schedule's run is not repeated; ask for a new one with `kubectl alloc trigger {cron}`"));
    }
    if run.stopped || ctx.deleting {
        return Err("the Allocation is stopped; set spec.stop to false to start it".into());
    }
    let (task, all_tasks) = match scope {
        RestartScope::NewPod => {
            run::begin(ctx, ctx.spec.ok_or("the spec is invalid; correct it first")?, run, gates);
            return Ok(RestartState::Accepted);
        }
        RestartScope::Task(name) => (Some(name), false),
        RestartScope::RunningTasks => (None, false),
        RestartScope::AllTasks => (None, true),
    };
    if live_record(ctx.stored).is_none() {
        return Err("no pod is running; use scope=new-pod to run the Allocation anew".into());
    }
    let names: Vec<_> = ctx.stored.tasks.iter().map(|task| task.name.as_str()).collect();
    if let Some(name) = task.as_deref().filter(|name| !names.contains(name)) {
        return Err(format!("there is no task {name}; the tasks are {}", names.join(", ")));
    }
    directive.get_or_insert_default().restart = Some(RestartRequest { id, task, all_tasks });
    Ok(RestartState::Pending)
}

/// Copies the pod's answer to the pending request from its report.
pub fn take_answer(ctx: &Context, restart: &mut Option<RestartStatus>, directive: &mut Directive) {
    if let Some(answer) = ctx.recorded.report.and_then(|report| report.restart.as_ref())
        && restart.as_ref().is_some_and(|request| request.id == answer.id)
    {
        answer_pending(answer.refusal.as_deref(), restart, directive);
    }
}

/// Accepts the pending request, if there is one, or refuses it in the given words.
pub fn answer_pending(refusal: Option<&str>, restart: &mut Option<RestartStatus>, directive: &mut Directive) {
    if let Some(request) = restart
        && request.state == RestartState::Pending
    {
        request.state = if refusal.is_some() { RestartState::Refused } else { RestartState::Accepted };
        request.message = refusal.unwrap_or_default().to_owned();
        directive.restart = None;
    }
}
