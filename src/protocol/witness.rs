//! What a pod and a witness say to each other, in one UDP datagram each way.
//!
//! ```text
//! question   "CZW1"  kind  nonce (16)  zeros, to 128 bytes
//! answer     "CZW1"  kind  nonce (16)  public key (32)  Ed25519 signature of all that (64)
//! ```
//!
//! No answer is longer than its question, so a witness amplifies no flood. A witness that would say no says nothing.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use ring::signature::{ED25519, Ed25519KeyPair, KeyPair, UnparsedPublicKey};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::base::{Millis, WallTime};

pub const DATAGRAM_LENGTH: usize = 128;
const MAGIC: &[u8] = b"CZW1";
const HEAD_LENGTH: usize = MAGIC.len() + 1 + size_of::<Nonce>();
const SIGNED_LENGTH: usize = HEAD_LENGTH + 32;

pub type Nonce = [u8; 16];

/// The witnesses that a pod must ask.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct WitnessSet {
    /// Counts this pod's sets. It never goes back to a lower one.
    pub number: u32,
    pub members: Vec<WitnessContact>,
}

/// One process of the controller.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct WitnessContact {
    pub id: String,
    /// Its IP address and UDP port.
    pub address: String,
    /// Its Ed25519 public key, in Base64.
    pub key: String,
}

/// A set of witnesses that a pod may be using.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct CountedSet {
    pub number: u32,
    /// The ids of its members.
    pub members: Vec<String>,
}

/// An outage that a pod has ridden out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Outage {
    /// When the pod renewed again.
    pub ended_at: WallTime,
    /// How long it went without a renewal, in milliseconds.
    pub duration: Millis,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum QuestionKind {
    /// Can you hear me? It finds a blocked path before an outage does.
    Greeting,
    /// Is the API server out of your reach too?
    Permit,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Question {
    pub kind: QuestionKind,
    pub nonce: Nonce,
}

impl Question {
    pub fn encode(self) -> Vec<u8> {
        let mut datagram = self.head();
        datagram.resize(DATAGRAM_LENGTH, 0);
        datagram
    }

    pub fn decode(datagram: &[u8]) -> Option<Self> {
        Self::from_head(datagram).filter(|_| datagram.len() == DATAGRAM_LENGTH)
    }

    /// The answer that says yes to it.
    pub fn sign(self, key: &Ed25519KeyPair) -> Vec<u8> {
        let mut datagram = [&self.head(), key.public_key().as_ref()].concat();
        datagram.extend(key.sign(&datagram).as_ref());
        datagram
    }

    /// The question that an answer claims to be for.
    pub fn from_head(datagram: &[u8]) -> Option<Self> {
        let (kind, rest) = datagram.strip_prefix(MAGIC)?.split_first()?;
        let kind = *[QuestionKind::Greeting, QuestionKind::Permit].get(usize::from(*kind))?;
        Some(Self { kind, nonce: *rest.first_chunk()? })
    }

    fn head(self) -> Vec<u8> {
        [MAGIC, &[self.kind as u8], &self.nonce].concat()
    }
}

impl WitnessContact {
    pub fn new(key: &Ed25519KeyPair, address: String) -> Self {
        let key = key.public_key().as_ref();
        Self {
            id: key[..8].iter().map(|byte| format!("{byte:02x}")).collect(),
            address,
            key: BASE64_STANDARD.encode(key),
        }
    }

    pub fn has_signed(&self, answer: &[u8]) -> bool {
        let Some((signed, signature)) = answer.split_at_checked(SIGNED_LENGTH) else { return false };
        let key = &signed[HEAD_LENGTH..];
        BASE64_STANDARD.encode(key) == self.key
            && UnparsedPublicKey::new(&ED25519, key).verify(signed, signature).is_ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_answer_with_any_bit_changed_or_byte_missing_is_nobodys() {
        let [key, other] = [1, 2].map(|seed| Ed25519KeyPair::from_seed_unchecked(&[seed; 32]).unwrap());
        let (witness, question) =
            (WitnessContact::new(&key, String::new()), Question { kind: QuestionKind::Permit, nonce: [7; 16] });
        assert_eq!(Question::decode(&question.encode()), Some(question));
        let answer = question.sign(&key);
        assert!(witness.has_signed(&answer) && !witness.has_signed(&question.sign(&other)));
        assert!(answer.len() <= question.encode().len() && Question::decode(&answer).is_none());
        for index in 0..answer.len() {
            let mut forged = answer.clone();
            forged[index] ^= 1;
            assert!(!witness.has_signed(&forged) && !witness.has_signed(&answer[..index]), "byte {index}");
        }
    }
}
