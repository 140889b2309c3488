//! The driver behind `hack/bench`, which gives it a cluster. It times nothing short itself, so it needs no optimising:
//! tasks stamp their own times. `docs/performance.md` gives each row's method.

#[path = "../../tests/common/env.rs"]
mod env;
#[path = "../../tests/common/figures/mod.rs"]
pub mod figures;
#[path = "../../tests/cluster/harness/mod.rs"]
pub mod harness;
#[path = "../../tests/common/meters.rs"]
mod meters;
#[path = "../../tests/common/registry.rs"]
pub mod registry;
#[path = "../../tests/common/workload.rs"]
mod workload;

mod crowd;
mod image;
mod nomad;
mod report;
mod rows;
mod samples;
mod settings;

use std::path::Path;
use std::process::ExitCode;

const USAGE: &str = "Run `make bench`. It calls this program with one of:
  rows                    list the rows, and say which leave the cluster crowded
  run ROW FOLDER          measure a row, and keep its figures in FOLDER
  report FOLDER           print the figures, and draw their chart; fail if a target was missed
  publish FOLDER ROW...   put these rows' figures in README.md and docs/performance.md";

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["rows"] => {
            rows::ALL.iter().for_each(|row| println!("{} {}", row.name, if row.crowds { "crowds" } else { "tidy" }));
        }
        ["run", name, folder] if let Some(row) = rows::ALL.iter().find(|row| row.name == name) => {
            report::keep(Path::new(folder), name, &(row.measure)());
        }
        ["report", folder] => return ExitCode::from(u8::from(!report::print(Path::new(folder)))),
        ["publish", folder, ref names @ ..] => report::publish(Path::new(folder), names),
        _ => {
            eprintln!("{USAGE}");
            return ExitCode::from(2);
        }
    }
    ExitCode::SUCCESS
}
