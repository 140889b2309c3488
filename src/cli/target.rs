//! What a verb acts on. Pure.

use std::fmt;

/// An object by its kind and name. It prints as it is written on a command line.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Target {
    Allocation(String),
    Set(String),
    Cron(String),
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Target::Allocation(name) => f.write_str(name),
            Target::Set(name) => write!(f, "allocset/{name}"),
            Target::Cron(name) => write!(f, "cronalloc/{name}"),
        }
    }
}
