//! What the controller keeps of each object: the few facts that decisions need. Pure.

mod allocation;
mod child;
mod children;
mod lease;
mod pod;

pub use self::allocation::*;
pub use self::child::ChildMeta;
use self::child::id;
pub use self::lease::*;
pub use self::pod::*;
