//! Requests to the API server, and its responses, as values.
//!
//! Pure code makes a [`Request`] and is handed the [`Response`]. In between, a program calls [`send`], and a test calls
//! the fake API server.

mod error;
mod key;
mod request;
mod send;

pub use error::{Error, ErrorKind};
pub use key::Key;
pub use request::{Preconditions, Request, Resource, Response, Verb};
pub use send::send;
