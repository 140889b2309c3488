//! The one fake API server. It sees only requests, and holds every object as JSON.
//!
//! The simulation calls an [`ApiServer`] directly. Tests of the code that does I/O reach one through an [`HttpServer`].

mod http;
mod patch;
mod server;

pub use self::http::{HttpServer, pass};
pub use self::server::{ApiServer, Change};
