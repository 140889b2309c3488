//! What every program needs, and that knows nothing of Cadenza.
//!
//! [`clock`], [`net`], [`program`], [`rest::send`] and [`KeyedSemaphore`] need a runtime or the system. The rest is pure.

mod backoff;
pub mod clock;
mod deadlines;
mod keyed_semaphore;
pub mod net;
mod open_enum;
mod platform;
pub mod program;
mod rate_limiter;
pub mod references;
pub mod rest;
mod text;
mod time;

pub use backoff::Backoff;
pub use deadlines::Deadlines;
pub use keyed_semaphore::KeyedSemaphore;
pub(crate) use open_enum::open_enum;
pub use platform::{architecture, signal_number};
pub use rate_limiter::RateLimiter;
pub use text::*;
pub use time::*;
