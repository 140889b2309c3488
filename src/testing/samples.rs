//! The frozen samples in `tests/frozen/`.

use std::fs;
use std::path::Path;

/// The text of `name` in every version that has it, oldest first.
pub fn samples(name: &str) -> Vec<String> {
    let versions = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/frozen")).unwrap();
    let mut files = Vec::from_iter(versions.map(|version| version.unwrap().path().join(name)));
    files.retain(|file| file.exists());
    assert!(!files.is_empty(), "no version has {name}");
    // By length first, so that v10 comes after v9.
    files.sort_by_key(|file| (file.as_os_str().len(), file.clone()));
    files.iter().map(|file| fs::read_to_string(file).unwrap()).collect()
}

/// The text of `name` in the oldest version that has it.
#[cfg(test)]
pub fn sample(name: &str) -> String {
    samples(name).remove(0)
}
