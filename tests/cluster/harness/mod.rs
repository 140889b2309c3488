//! What every cluster test stands on. A test starts with [`Test::start`], or with [`Alone::start`] if it
//! disturbs the whole cluster. Everything blocks, and panics on failure unless its name begins with `try_`.

mod api;
mod command;
mod csi;
mod faults;
mod https;
mod lock;
mod process;
mod schedules;
mod sets;
mod test;
mod trace;
mod wait;
mod webhook;

pub use api::{ALLOCATION, Api, DEPLOYMENT, EVENT, Kind, LEASE, NODE, POD, Refusal, condition};
pub use command::{
    checkout, cluster, cluster_file, converted, host_address, load_image, run, static_busybox, try_run, workers,
};
pub use csi::CsiDriver;
pub use faults::{Alone, CONTROLLER_NAMESPACE, CONTROLLER_SELECTOR, Fault};
pub use https::HttpsServer;
pub use process::Process;
pub use schedules::{CRON, CRON_JOB};
pub use sets::{SET, STATEFUL_SET};
pub use test::{BUSYBOX, Test, merged, task_status};
pub use trace::Trace;
pub use wait::{eventually, holds_for};
pub use webhook::Webhook;
