//! The supervisor's event loop: the shell around a [`Lifecycle`].
//!
//! It listens for shims, saves the state before it sends the orders that follow from it, and makes the tries that
//! checks ask for. All it knows of the world outside the pod is an [`Uplink`] and the [`Event`]s that it is sent.

mod keeper;
mod main;
mod probe;
mod shims;
mod store;
mod tries;
mod uplink;

use std::net::IpAddr;
use std::path::PathBuf;

use anyhow::Context;
use tokio::sync::mpsc;

use self::keeper::Keeper;
pub use self::main::main;
use self::shims::{News, Shims};
pub use self::store::Found;
use self::store::Store;
#[cfg(any(test, fuzzing))]
pub use self::store::decode as decode_state;
use self::tries::Tries;
use crate::base::clock;
use crate::base::{Millis, Moment, Now};
use crate::lifecycle::Lifecycle;
use crate::protocol::{Directive, Plan, Report};

pub struct Config {
    pub plan: Plan,
    pub socket: PathBuf,
    /// It must outlive the supervisor, and no task may write to it.
    pub state_dir: PathBuf,
    /// What checks dial when they name no host.
    pub own_address: IpAddr,
}

/// Where reports go.
pub trait Uplink {
    /// How long a change waits to be published, and gathers those that follow it.
    const DELAY: Millis;

    /// Called whenever either may have changed. It must not block.
    fn publish(&mut self, report: Report, wants_renewals: bool);
}

#[derive(Debug)]
pub enum Event {
    Directive(Directive),
    /// The API server has confirmed a renewal of the Lease.
    Renewed {
        sent_at: Moment,
    },
    /// It has stored a report that was no renewal.
    Reported,
    LeaseLost,
    /// Return, once any stop that the kubelet began is over. Until this comes, late shims are told to exit.
    Shutdown,
}

pub async fn run<U: Uplink>(
    config: Config,
    uplink: &mut U,
    mut events: mpsc::UnboundedReceiver<Event>,
) -> anyhow::Result<()> {
    let (mut store, found) = Store::open(&config.state_dir);
    let mut shims = Shims::listen(&config.socket, config.plan.tasks.len())
        .with_context(|| format!("cannot listen on {}", config.socket.display()))?;
    let mut lifecycle = match found {
        Found::Nothing => Lifecycle::new(config.plan, clock::now()),
        Found::State(state) => Lifecycle::restore(config.plan, *state, clock::now()),
        Found::Unusable(why) => Lifecycle::without_state(config.plan, &why, clock::now()),
    };
    let mut tries = Tries::new(config.own_address);
    let mut keeper = Keeper::new(&config.socket);
    let (mut is_leaving, mut publish_at) = (false, None);
    loop {
        lifecycle.wait_for_living_shims(|instance| shims::lives(&config.socket, instance), clock::now());
        let mut agenda = lifecycle.advance(clock::now());
        let has_changed = !store.has(lifecycle.state());
        let held = lifecycle.hard_deadline().map_or(Ok(()), |deadline| keeper.hold(deadline));
        if has_changed && let Err(error) = held.and_then(|()| store.save(lifecycle.state())) {
            // What is not saved could be started twice.
            lifecycle.abandon(&format!("the supervisor cannot save its state: {error}"), clock::now());
            agenda = lifecycle.advance(clock::now());
            let _ = store.save(lifecycle.state());
        }
        shims.send_orders(|index| lifecycle.order(index));
        tries.keep_only(&lifecycle.awaited_tries(), &mut shims);
        for request in agenda.probes {
            tries.begin(request, &mut shims);
        }
        publish_at = publish_at.or(has_changed.then(|| clock::moment() + U::DELAY));
        if publish_at.take_if(|at| is_leaving || *at <= clock::moment()).is_some() {
            // Lets the orders leave first: a task is waiting for them, and nobody for the report.
            tokio::task::yield_now().await;
            uplink.publish(lifecycle.report(), lifecycle.wants_renewals());
        }
        if is_leaving && !lifecycle.is_winding_down() {
            return Ok(());
        }
        tokio::select! {
            biased;
            news = shims.next(|name| lifecycle.task_index(name)) => {
                take_news(&mut lifecycle, &mut tries, news, clock::now());
            }
            Some(event) = events.recv() => match event {
                Event::Directive(directive) => lifecycle.obey(&directive, clock::now()),
                Event::Renewed { sent_at } => lifecycle.renewed(sent_at, clock::now()),
                Event::Reported => lifecycle.reported(),
                Event::LeaseLost => lifecycle.lease_lost(),
                Event::Shutdown => {
                    lifecycle.supervisor_signalled(clock::now());
                    is_leaving = true;
                }
            },
            Some(ended) = tries.ended() => {
                ended.into_iter().for_each(|(id, result)| lifecycle.probe_ended(id, result, clock::now()));
            }
            () = clock::sleep_until(agenda.wake_at.into_iter().chain(publish_at).min()) => {}
        }
    }
}

fn take_news(lifecycle: &mut Lifecycle, tries: &mut Tries, news: News, now: Now) {
    match news {
        News::State(index, state) => lifecycle.shim_spoke(index, &state, now),
        News::Probe(id, result) => {
            tries.answered(id);
            lifecycle.probe_ended(id, result, now);
        }
        News::Died(index) => lifecycle.shim_died(index, now),
    }
}
