//! The flags of `logs`.

use crate::base::Millis;
use crate::cli::args;
use crate::cli::target::Target;

#[derive(clap::Args)]
pub struct Args {
    /// The Allocation; or allocset/NAME for all replicas, or cronalloc/NAME for the latest run
    #[arg(value_name = "NAME", value_parser = args::target)]
    pub target: Target,
    /// Only this task; may be repeated. "cadenza" is the supervisor
    #[arg(long, short_alias = 'c', alias = "container", value_parser = args::name)]
    pub task: Vec<String>,
    /// Keep printing, across restarts and new pods, until the Allocation ends or the set is deleted
    #[arg(short, long)]
    pub follow: bool,
    /// The pod of this epoch [default: the latest]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    pub epoch: Option<u32>,
    /// Begin with only the last N lines of each task
    #[arg(long, value_name = "N")]
    pub tail: Option<u32>,
    /// Only lines newer than this, such as 10m
    #[arg(long, value_name = "DURATION", value_parser = args::duration)]
    pub since: Option<Millis>,
    /// Put the time before each line
    #[arg(long)]
    pub timestamps: bool,
    /// The most logs of a set to begin with, since each takes a connection
    #[arg(long, value_name = "N", default_value_t = 200)]
    pub max_log_requests: usize,
}
