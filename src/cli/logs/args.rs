//! The flags of `logs`.

use crate::base::Millis;
use crate::cli::args;

#[derive(clap::Args)]
pub struct Args {
    /// The Allocation
    #[arg(value_parser = args::allocation_name)]
    pub name: String,
    /// Only this task; may be repeated. "cadenza" is the supervisor
    #[arg(long, short_alias = 'c', alias = "container", value_parser = args::name)]
    pub task: Vec<String>,
    /// Keep printing, across restarts and new pods, until the Allocation ends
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
}
