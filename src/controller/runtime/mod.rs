//! What a controller needs whatever it controls. Nothing here knows a kind.
//!
//! ```text
//!  watch ─► WatchEvent ─► Store ─► Queue ─► Reconciler ─► Kind::decide ─► Request ─► API server
//!                           ▲                   ▲                                        │
//!                           └───────────────────┴──────────── every response ◄───────────┘
//! ```
//!
//! A kind implements [`Kind`], and a [`Reconciler`] does the rest. Only [`watch`], [`leader`] and [`http`] do I/O.

mod budget;
mod child;
mod clock_steps;
mod events;
mod fair_queue;
pub mod http;
mod kind;
pub mod leader;
mod metrics;
mod name_set;
mod queue;
mod reconcile;
mod reconciler;
mod status_writer;
mod store;
#[cfg(test)]
mod tests;
mod view;
pub mod watch;
mod watch_event;
mod watches;

pub use budget::MemoryBudget;
pub use child::{Child, forget_strangers, text};
pub use clock_steps::ClockSteps;
pub use events::{Event, EventRecorder};
pub use fair_queue::Workers;
pub use kind::{Kind, Reaction, Writes};
pub use metrics::{ReconcileMetrics, register};
pub use name_set::NameSet;
pub use queue::{Lane, OneLane, Queue};
pub use reconciler::{Output, Reconciled, Reconciler};
pub use store::{AnyStore, Expected, Store};
pub use view::{Meta, RootView, View};
pub use watch_event::WatchEvent;
pub use watches::{Watch, WatchId, Watches};
