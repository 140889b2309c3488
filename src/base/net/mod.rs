//! Names, connections, TLS and URLs for checks and registry look-ups, with errors whose words do not vary.
//!
//! Nothing here spawns a task or ends by itself. The caller sets a time limit, and dropping a future closes its socket.

mod dial;
mod dns;
mod error;
mod exchange;
mod tls;
mod url;

pub use self::dial::{Stream, connect};
pub use self::dns::{resolve, use_built_in_resolver};
pub use self::error::Error;
pub use self::exchange::{Reply, send};
pub use self::tls::{Alpn, NOT_TLS, Trust, certificates, tls_error};
pub use self::url::{authority, parse_url, redirect_target};

pub const USER_AGENT: &str = concat!("cadenza/", env!("CARGO_PKG_VERSION"));
