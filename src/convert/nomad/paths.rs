//! Paths in a task's folder, written as its container sees them: `/alloc`, `/local` and `/secrets`.

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};

/// Each folder, and the variable that names it.
pub const FOLDERS: [(&str, &str); 3] =
    [("/alloc", "NOMAD_ALLOC_DIR"), ("/local", "NOMAD_TASK_DIR"), ("/secrets", "NOMAD_SECRETS_DIR")];

/// `/alloc/data` for `../alloc/data/`.
pub fn in_task_folder(path: &str) -> PathBuf {
    let mut clean = PathBuf::from("/");
    for component in Path::new(path).components() {
        match component {
            Component::Normal(name) => clean.push(name),
            Component::ParentDir => drop(clean.pop()),
            _ => {}
        }
    }
    clean
}

/// Which of [`FOLDERS`] a path is in.
pub fn top_folder(path: &Path) -> Option<&'static str> {
    FOLDERS.into_iter().map(|(folder, _)| folder).find(|folder| path.starts_with(folder))
}

/// The paths in those folders that a script or a configuration file names.
pub fn named_in(text: &str) -> BTreeSet<PathBuf> {
    let mut text = text.replace("}/", "/").replace("\"/", "/");
    FOLDERS.iter().for_each(|(folder, variable)| text = text.replace(variable, &format!(" {folder}")));
    let words = text.split(|character: char| !character.is_alphanumeric() && !"_-./".contains(character));
    words.filter(|word| word.contains('/')).map(in_task_folder).filter(|path| top_folder(path).is_some()).collect()
}
