//! The wrapper for what is left out of the saved state.

/// A part of the state that dies with the supervisor. It always compares equal, so a change is no reason to save.
#[derive(Clone, Debug, Default)]
pub struct Unsaved<T>(pub T);

impl<T> PartialEq for Unsaved<T> {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}
