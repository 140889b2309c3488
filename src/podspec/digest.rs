//! Short digests, for names and for telling whether something has changed.

use sha2::{Digest, Sha256};

/// The first `length` hex digits of the SHA-256.
pub fn short_digest(bytes: &[u8], length: usize) -> String {
    format!("{:x}", Sha256::digest(bytes))[..length].to_owned()
}
