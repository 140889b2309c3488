//! What the long-running programs do at their start and their end: logging, the runtime and the exit code.

use std::io::Write;
use std::process::ExitCode;

use tracing::Level;

use super::text::escaped;

pub fn exit_code(result: anyhow::Result<()>) -> ExitCode {
    result.map_or_else(
        |error| {
            eprintln!("{}", escaped(&format!("cadenza: {error:#}")));
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

pub fn block_on(program: impl Future<Output = anyhow::Result<()>>) -> anyhow::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let result = runtime.block_on(program);
    runtime.shutdown_background();
    result
}

/// Bytes that are fit for a key.
pub fn random_bytes() -> anyhow::Result<[u8; 32]> {
    let random = ring::rand::generate(&ring::rand::SystemRandom::new());
    Ok(random.map_err(|_| anyhow::anyhow!("the kernel gives no random bytes"))?.expose())
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

/// Standard error, for log records that may quote a tenant's text. Each record comes in one write.
struct Log;

impl Write for Log {
    fn write(&mut self, record: &[u8]) -> std::io::Result<usize> {
        std::io::stderr().write_all(escaped(&String::from_utf8_lossy(record)).as_bytes()).map(|()| record.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

/// Libraries are heard only when debugging: we report their errors ourselves, with context.
pub fn start_logging(level: Level, format: LogFormat) {
    use tracing_subscriber::filter::{LevelFilter, Targets};
    use tracing_subscriber::prelude::*;

    let libraries = if level >= Level::DEBUG { LevelFilter::INFO } else { LevelFilter::OFF };
    let filter = Targets::new().with_default(libraries).with_target("cadenza", level);
    let layer = tracing_subscriber::fmt::layer().with_target(false).with_writer(|| Log);
    let layer = if format == LogFormat::Json { layer.json().flatten_event(true).boxed() } else { layer.boxed() };
    tracing_subscriber::registry().with(layer).with(filter).init();
}
