//! The shim's own messages.

use std::io::{self, Write};

/// Writes a line to standard error. Unlike `eprintln!`, it survives a closed stream.
pub fn warn(message: &str) {
    let _ = writeln!(io::stderr(), "cadenza-shim: {message}");
}
