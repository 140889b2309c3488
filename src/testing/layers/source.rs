//! Reads just enough Rust to tell which file each path in a file leads to.

use std::collections::{BTreeMap, BTreeSet};

/// The words of a path such as `crate::api::Status`, or of a module's path from the crate's root.
pub type Path = Vec<String>;

/// A crate's files, by the path of their module.
pub struct Sources(pub BTreeMap<Path, File>);

/// One file, less its comments, its strings and its `mod tests`.
#[derive(Default)]
pub struct File {
    pub name: String,
    pub says_pure: bool,
    /// Whether something other than `mod tests` is compiled only for tests.
    pub has_test_code: bool,
    /// The paths that its code names, and those of its private `use` lines.
    pub paths: BTreeSet<Path>,
    /// What each `use` line binds: a name, or `*`, and its path.
    pub imports: Vec<(String, Path)>,
    items: BTreeSet<String>,
}

/// What a path leads to, with the module that it is, or that defines it.
enum Target {
    Module(Path),
    Item(Path),
}

impl Sources {
    /// Takes each file's name under `src/`, and its text.
    pub fn new(files: impl IntoIterator<Item = (String, String)>) -> Self {
        let module = |name: &str| {
            let words = name.trim_end_matches(".rs").split('/').filter(|word| !["mod", "lib"].contains(word));
            words.map(String::from).collect()
        };
        Self(files.into_iter().map(|(name, text)| (module(&name), File::parse(name, &text))).collect())
    }

    /// The other modules that define what `paths` name, as seen from `module`.
    pub fn used_by<'a>(&self, module: &Path, paths: impl IntoIterator<Item = &'a Path>) -> BTreeSet<Path> {
        let definer = |path: &Path| match self.resolve(module, path, &mut Vec::new())? {
            Target::Item(definer) if definer != *module => Some(definer),
            _ => None,
        };
        paths.into_iter().filter_map(definer).collect()
    }

    /// `trail` holds the look-ups that are under way, since `use` lines can lead in a circle.
    fn resolve(&self, from: &Path, path: &[String], trail: &mut Vec<(Path, String)>) -> Option<Target> {
        let mut module = from.clone();
        for (index, word) in path.iter().enumerate() {
            let child = [&module[..], std::slice::from_ref(word)].concat();
            let is_child = self.0.contains_key(&child);
            match word.as_str() {
                "crate" => module.clear(),
                "super" => drop(module.pop()),
                "self" | "*" => {}
                // A function may have the name of a module, but nothing can follow it in a path.
                _ if is_child && index + 1 < path.len() => module = child,
                _ => match self.look_up(&module, word, trail) {
                    Some(Target::Module(found)) => module = found,
                    None if is_child => module = child,
                    item => return item,
                },
            }
        }
        Some(Target::Module(module))
    }

    fn look_up(&self, module: &Path, name: &str, trail: &mut Vec<(Path, String)>) -> Option<Target> {
        let (file, step) = (self.0.get(module)?, (module.clone(), name.to_owned()));
        if file.items.contains(name) {
            return Some(Target::Item(module.clone()));
        }
        if trail.contains(&step) {
            return None;
        }
        trail.push(step);
        let named = file.imports.iter().filter(|(bound, _)| bound == name).map(|(_, path)| path.clone());
        let globs = file.imports.iter().filter(|(bound, _)| bound == "*");
        let globbed = globs.map(|(_, path)| [&path[..path.len() - 1], &[name.to_owned()]].concat());
        let found = named.chain(globbed).find_map(|path| self.resolve(module, &path, trail));
        trail.pop();
        found
    }
}

impl File {
    fn parse(name: String, text: &str) -> Self {
        let says_pure = text.lines().take_while(|line| line.starts_with("//!")).any(|line| line.contains("Pure."));
        let mut file = Self { name, says_pure, ..Self::default() };
        let tokens = tokens(text);
        let (mut rest, mut depth, mut is_public) = (&tokens[..], 0, false);
        loop {
            rest = match rest {
                [] => return file,
                ["mod", "tests", "{", ..] => after_group(&rest[2..]),
                ["cfg" | "cfg_attr", "!", "(", ..] | ["cfg" | "cfg_attr", "(", ..] => {
                    let after = after_group(&rest[1 + usize::from(rest[1] == "!")..]);
                    let is_for_tests = rest[..rest.len() - after.len()].contains(&"test");
                    file.has_test_code |= is_for_tests && !after.starts_with(&["]", "mod", "tests"]);
                    after
                }
                ["pub", after @ ..] => {
                    let after = if after.starts_with(&["("]) { after_group(after) } else { after };
                    is_public = after.starts_with(&["use"]);
                    after
                }
                ["use", after @ ..] if !after.starts_with(&["<"]) => {
                    let known = file.imports.len();
                    let after = file.read_use_tree(Vec::new(), after);
                    if !std::mem::take(&mut is_public) {
                        file.paths.extend(file.imports[known..].iter().map(|(_, path)| path.clone()));
                    }
                    after
                }
                ["struct" | "enum" | "trait", item, after @ ..] | ["macro_rules", "!", item, after @ ..] => {
                    file.items.insert(item.to_string());
                    after
                }
                ["fn" | "const" | "static" | "type", item, after @ ..] if is_word(item) && *item != "fn" => {
                    if depth == 0 {
                        file.items.insert(item.to_string());
                    }
                    after
                }
                ["mod" | ".", word, after @ ..] if is_word(word) && !after.starts_with(&["::"]) => after,
                [word, ..] if is_word(word) => {
                    let length = 1 + rest[1..]
                        .chunks(2)
                        .take_while(|step| matches!(step, ["::", word] if is_word(word)))
                        .count();
                    file.paths.insert(rest.iter().step_by(2).take(length).map(ToString::to_string).collect());
                    &rest[2 * length - 1..]
                }
                [sign, after @ ..] => {
                    depth += i32::from(*sign == "{") - i32::from(*sign == "}");
                    after
                }
            };
        }
    }

    /// Reads one tree of a `use` line, which `path` leads to, and returns what follows it.
    fn read_use_tree<'a>(&mut self, mut path: Path, mut rest: &'a [&'a str]) -> &'a [&'a str] {
        while let [word, "::", after @ ..] = rest {
            path.push(word.to_string());
            rest = after;
        }
        if rest[0] == "{" {
            while rest[0] != "}" {
                rest = if rest[1] == "}" { &rest[1..] } else { self.read_use_tree(path.clone(), &rest[1..]) };
            }
            return &rest[1..];
        }
        if rest[0] != "self" {
            path.push(rest[0].to_owned());
        }
        let (bound, length) = if rest[1] == "as" { (rest[2], 3) } else { (path[path.len() - 1].as_str(), 1) };
        self.imports.push((bound.to_owned(), path));
        &rest[length..]
    }
}

fn is_word(token: &str) -> bool {
    token.starts_with(|letter: char| letter.is_alphabetic() || letter == '_')
}

/// What follows the brackets that `tokens` begins with.
fn after_group<'a>(tokens: &'a [&'a str]) -> &'a [&'a str] {
    let mut depth = 0;
    let end = tokens.iter().position(|token| {
        depth += i32::from(["{", "("].contains(token)) - i32::from(["}", ")"].contains(token));
        depth == 0
    });
    &tokens[end.expect("brackets are closed") + 1..]
}

/// Splits code into words, `::`, literals, lifetimes and single signs. It leaves out comments.
fn tokens(mut text: &str) -> Vec<&str> {
    let mut tokens = Vec::new();
    while let Some(first) = text.chars().next() {
        let through = |end: &str, from: usize| text[from..].find(end).map_or(text.len(), |at| from + at + end.len());
        let word_end = |from: usize| {
            from + text[from..]
                .find(|letter: char| !letter.is_alphanumeric() && letter != '_')
                .unwrap_or(text.len() - from)
        };
        let hashes =
            text.strip_prefix('r').or(text.strip_prefix("br")).map(|rest| rest.split('"').next().unwrap_or(rest));
        let length = match (first, hashes.filter(|hashes| hashes.chars().all(|sign| sign == '#'))) {
            (_, Some(hashes)) => through(&format!("\"{hashes}"), through("\"", 0)),
            ('/', _) if text.starts_with("//") => through("\n", 0),
            ('/', _) if text.starts_with("/*") => through("*/", 2),
            (':', _) if text.starts_with("::") => 2,
            ('"', _) => {
                let mut is_escaped = true;
                let is_end = |letter| {
                    let was_escaped = is_escaped;
                    is_escaped = letter == '\\' && !was_escaped;
                    letter == '"' && !was_escaped
                };
                text.find(is_end).expect("a string is closed") + 1
            }
            ('\'', _) if text[1..].starts_with('\\') => through("'", 3),
            ('\'', _) if text.chars().nth(2) == Some('\'') => through("'", 1),
            ('\'', _) => word_end(1),
            _ => word_end(0).max(first.len_utf8()),
        };
        let (token, rest) = text.split_at(length);
        match token {
            _ if first.is_whitespace() || token.starts_with("//") || token.starts_with("/*") => {}
            _ if token.contains('"') => tokens.push("\"\""),
            _ => tokens.push(token),
        }
        text = rest;
    }
    tokens
}
