//! Measures JSON as the limits on an object's size count it.

use std::io;

use serde::Serialize;
use serde_json::Value;

/// The most fields and list entries in a spec. A value of a few bytes can take hundreds once it is typed.
pub const SPEC_VALUE_LIMIT: usize = 10_000;

/// How much there is in a JSON value, itself included.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Count {
    pub values: usize,
    pub objects: usize,
    /// The bytes of its strings and its fields' names.
    pub text: usize,
}

impl Count {
    pub fn of(value: &Value) -> Self {
        let mut count = Self::default();
        count.add(value);
        count
    }

    fn add(&mut self, value: &Value) {
        self.values += 1;
        match value {
            Value::String(text) => self.text += text.len(),
            Value::Array(items) => items.iter().for_each(|item| self.add(item)),
            Value::Object(fields) => {
                self.objects += 1;
                for (name, field) in fields {
                    self.text += name.len();
                    self.add(field);
                }
            }
            _ => {}
        }
    }

    /// About how many bytes it takes as a `Value`.
    pub fn memory(self) -> usize {
        self.text + 64 * self.values + 640 * self.objects
    }

    /// The most that [`json_bytes`] could be, which is much quicker to tell.
    pub fn most_bytes(self) -> usize {
        6 * self.text + 32 * self.values
    }
}

/// The length of its JSON as the API server stores it, which spells out `<`, `>`, `&`, U+2028 and U+2029 in six bytes.
pub fn stored_bytes(value: &impl Serialize) -> usize {
    json_bytes(value, b"<>&")
}

/// The length of its JSON, if each byte of `spelt_out` takes six, as U+2028 and U+2029 do.
pub fn json_bytes(value: &impl Serialize, spelt_out: &'static [u8]) -> usize {
    let mut counter = ByteCounter { bytes: 0, spelt_out };
    serde_json::to_writer(&mut counter, value).expect("it has only string keys");
    counter.bytes
}

struct ByteCounter {
    bytes: usize,
    spelt_out: &'static [u8],
}

impl io::Write for ByteCounter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        // The serializer writes whole characters. A search comes before each count, as it is much the quicker.
        let text = str::from_utf8(bytes).unwrap_or_default();
        let wide = ['\u{2028}', '\u{2029}'].into_iter().filter(|_| !text.is_ascii());
        let present = self.spelt_out.iter().filter(|byte| bytes.contains(byte)).map(|&byte| char::from(byte));
        let extra = present.chain(wide).map(|letter| text.matches(letter).count() * (6 - letter.len_utf8()));
        self.bytes += bytes.len() + extra.sum::<usize>();
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// The words for a size that is past its limit. None for one that is within it.
pub fn past_limit(bytes: usize, limit: usize) -> Option<String> {
    (bytes > limit).then(|| format!("{} KiB as JSON, and the limit is {} KiB", bytes.div_ceil(1024), limit / 1024))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_measured_as_the_api_server_stores_it() {
        assert_eq!(stored_bytes(&"a<é\n\u{2028}&"), r#""a\u003cé\n\u2028\u0026""#.len());
    }
}
