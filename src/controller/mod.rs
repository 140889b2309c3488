mod gates;
mod images;
mod key;

pub use key::Key;
