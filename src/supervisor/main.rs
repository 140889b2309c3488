//! The entry point of `cadenza-supervisor`.

use std::process::ExitCode;

use clap::Parser;
use tracing::Level;

use super::uplink;
use crate::base::program::{block_on, exit_code, start_logging};

/// A program of its own, because its memory is mostly the pages of its code, and every pod has one.
pub fn main() -> ExitCode {
    let args = uplink::Args::parse();
    crate::base::net::use_built_in_resolver();
    start_logging(Level::INFO, false);
    exit_code(block_on(uplink::main(args)))
}
