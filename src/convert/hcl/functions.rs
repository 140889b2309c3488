//! The functions of Nomad's HCL that jobs use. One whose result can far outgrow its arguments pays before it makes that.

use std::collections::HashSet;
use std::ops::RangeInclusive;
use std::path::Path;

use base64::prelude::*;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use ring::digest;
use serde_json::{Map, Value};

use super::format::{format, json};
use super::scope::TOO_LARGE;
use super::values::{self, Outcome, from_number};
use crate::base::{capitalized, excerpt};
use crate::convert::source::Folder;
use crate::convert::stanza::weight;
use crate::manifest::{self, ParseError};

const RANGE_LIMIT: usize = 1024;
/// The most bytes in a compiled pattern.
const PATTERN_LIMIT: usize = 256 * 1024;
const MANY: usize = usize::MAX;

pub struct Call<'a> {
    pub arguments: Vec<Value>,
    pub folder: Option<&'a dyn Folder>,
    /// What is left of the evaluation's budget.
    pub budget: usize,
}

/// How many arguments a function takes, and what it does.
pub struct Function(RangeInclusive<usize>, fn(&mut Call) -> Outcome);

impl Function {
    pub fn call(&self, call: &mut Call) -> Outcome {
        if !self.0.contains(&call.arguments.len()) {
            return Err(format!("does not take {} arguments; correct the call", call.arguments.len()));
        }
        self.1(call)
    }
}

pub fn find(name: &str) -> Option<Function> {
    of_text(name).or(of_collections(name)).or(of_numbers(name)).or(of_encodings(name))
}

fn of_text(name: &str) -> Option<Function> {
    Some(match name {
        "basename" => Function(1..=1, |it| Ok(Path::new(&it.text(0)?).file_name().and_then(|it| it.to_str()).into())),
        "chomp" => Function(1..=1, |it| Ok(it.text(0)?.trim_end_matches(['\r', '\n']).into())),
        "format" => Function(1..=MANY, |it| {
            it.spend(it.arguments.len() * 2048)?;
            Ok(format(&it.text(0)?, &Vec::from_iter(&it.arguments[1..]))?.into())
        }),
        "formatlist" => Function(1..=MANY, format_list),
        "indent" => Function(2..=2, |it| {
            let (spaces, text) = (it.size(0)?, it.text(1)?);
            it.spend(spaces.saturating_mul(1 + text.matches('\n').count()))?;
            Ok(text.replace('\n', &format!("\n{}", " ".repeat(spaces))).into())
        }),
        "join" => Function(2..=MANY, |it| {
            let (separator, words) = (it.text(0)?, it.joined_lists(1)?);
            it.spend(separator.len().saturating_mul(words.len()))?;
            Ok(words.iter().map(values::text).collect::<Outcome<Vec<_>>>()?.join(&separator).into())
        }),
        "lower" => Function(1..=1, |it| Ok(it.text(0)?.to_lowercase().into())),
        "regex_replace" => Function(3..=3, regex_replace),
        "replace" => Function(3..=3, |it| {
            let (text, old, new) = (it.text(0)?, it.text(1)?, it.text(2)?);
            it.spend(text.matches(&old).count().saturating_mul(new.len()))?;
            Ok(text.replace(&old, &new).into())
        }),
        "split" => Function(2..=2, |it| {
            let (separator, text) = (it.text(0)?, it.text(1)?);
            it.spend(text.matches(&separator).count() * size_of::<Value>())?;
            Ok(text.split(&separator).filter(|part| !(separator.is_empty() && part.is_empty())).collect())
        }),
        "strlen" => Function(1..=1, |it| Ok(it.text(0)?.chars().count().into())),
        "strrev" => Function(1..=1, |it| Ok(String::from_iter(it.text(0)?.chars().rev()).into())),
        "substr" => Function(3..=3, |it| {
            let (text, offset, length) = (it.text(0)?, it.whole(1)?, it.whole(2)?);
            let start = if offset < 0 { offset.saturating_add(text.chars().count() as i64).max(0) } else { offset };
            let rest = text.chars().skip(start as usize);
            Ok(String::from_iter(rest.take(usize::try_from(length).unwrap_or(MANY))).into())
        }),
        "title" => Function(1..=1, |it| {
            let text = it.text(0)?;
            let words = text.split_inclusive(|letter: char| !letter.is_alphanumeric() && letter != '_');
            Ok(String::from_iter(words.map(capitalized)).into())
        }),
        "trim" => Function(2..=2, |it| {
            let cut = HashSet::<char>::from_iter(it.text(1)?.chars());
            Ok(it.text(0)?.trim_matches(|character| cut.contains(&character)).into())
        }),
        "trimprefix" => {
            Function(2..=2, |it| Ok(it.text(0)?.strip_prefix(&it.text(1)?).map_or(it.text(0)?, String::from).into()))
        }
        "trimspace" => Function(1..=1, |it| Ok(it.text(0)?.trim().into())),
        "trimsuffix" => {
            Function(2..=2, |it| Ok(it.text(0)?.strip_suffix(&it.text(1)?).map_or(it.text(0)?, String::from).into()))
        }
        "upper" => Function(1..=1, |it| Ok(it.text(0)?.to_uppercase().into())),
        _ => return None,
    })
}

fn of_collections(name: &str) -> Option<Function> {
    Some(match name {
        "chunklist" => Function(2..=2, |it| {
            let size = Some(it.size(1)?).filter(|size| *size > 0).unwrap_or(MANY);
            Ok(it.list(0)?.chunks(size).collect())
        }),
        "coalesce" => Function(1..=MANY, |it| it.first(|value| !value.is_null())),
        "coalescelist" => {
            Function(1..=MANY, |it| it.first(|value| value.as_array().is_some_and(|list| !list.is_empty())))
        }
        "compact" => {
            Function(1..=1, |it| Ok(it.list(0)?.iter().filter(|it| *it != "" && !it.is_null()).cloned().collect()))
        }
        "concat" => Function(1..=MANY, |it| Ok(it.joined_lists(0)?.into())),
        "contains" => Function(2..=2, |it| Ok(it.list(0)?.contains(&it.arguments[1]).into())),
        "distinct" => Function(1..=1, |it| {
            let mut seen = HashSet::new();
            Ok(it.list(0)?.iter().filter(|item| seen.insert(*item)).cloned().collect())
        }),
        "element" => Function(2..=2, |it| {
            let index = it.whole(1)?.checked_rem_euclid(it.list(0)?.len() as i64).unwrap_or(0);
            values::index(&it.arguments[0], &index.into()).cloned()
        }),
        "flatten" => Function(1..=1, |it| Ok(it.list(0)?.iter().flat_map(leaves).collect())),
        "keys" => Function(1..=1, |it| Ok(it.map(0)?.keys().cloned().collect())),
        "length" => Function(1..=1, |it| Ok(it.map(0).map(Map::len).or(it.list(0).map(Vec::len))?.into())),
        "lookup" => Function(3..=3, |it| Ok(it.map(0)?.get(&it.text(1)?).unwrap_or(&it.arguments[2]).clone())),
        "merge" => Function(0..=MANY, |it| {
            let maps = it.arguments.iter().filter(|map| !map.is_null()).map(values::fields);
            Ok(Map::from_iter(maps.collect::<Outcome<Vec<_>>>()?.into_iter().flat_map(Map::clone)).into())
        }),
        "range" => Function(1..=3, range),
        "reverse" => Function(1..=1, |it| Ok(it.list(0)?.iter().rev().cloned().collect())),
        "setintersection" => Function(1..=MANY, |it| {
            let mut common = it.list(0)?.clone();
            for other in &it.arguments {
                let other = HashSet::<&Value>::from_iter(values::items(other)?);
                common.retain(|item| other.contains(item));
            }
            Ok(values::set_of(common).into())
        }),
        "setunion" => Function(1..=MANY, |it| Ok(values::set_of(it.joined_lists(0)?).into())),
        "slice" => Function(3..=3, |it| {
            Ok(it.list(0)?.get(it.size(1)?..it.size(2)?).ok_or("has an index outside its list; correct it")?.into())
        }),
        "sort" => Function(1..=1, |it| {
            let mut words = it.list(0)?.iter().map(values::text).collect::<Outcome<Vec<_>>>()?;
            words.sort();
            Ok(words.into())
        }),
        "values" => Function(1..=1, |it| Ok(it.map(0)?.values().cloned().collect())),
        "zipmap" => Function(2..=2, |it| {
            if it.list(0)?.len() != it.list(1)?.len() {
                return Err("needs two lists of one length; correct them".into());
            }
            it.list(0)?.iter().zip(it.list(1)?).map(|(key, value)| Ok((values::text(key)?, value.clone()))).collect()
        }),
        _ => return None,
    })
}

fn of_numbers(name: &str) -> Option<Function> {
    Some(match name {
        "abs" => Function(1..=1, |it| from_number(it.number(0)?.abs())),
        "ceil" => Function(1..=1, |it| from_number(it.number(0)?.ceil())),
        "floor" => Function(1..=1, |it| from_number(it.number(0)?.floor())),
        "max" => Function(1..=MANY, |it| from_number(it.numbers()?.into_iter().fold(f64::MIN, f64::max))),
        "min" => Function(1..=MANY, |it| from_number(it.numbers()?.into_iter().fold(f64::MAX, f64::min))),
        "parseint" => Function(2..=2, |it| match it.whole(1)? {
            base @ 2..=36 => {
                Ok(i64::from_str_radix(&it.text(0)?, base as u32).map_err(|error| error.to_string())?.into())
            }
            _ => Err("needs a base from 2 to 36; correct it".into()),
        }),
        "pow" => Function(2..=2, |it| from_number(it.number(0)?.powf(it.number(1)?))),
        _ => return None,
    })
}

fn of_encodings(name: &str) -> Option<Function> {
    Some(match name {
        "base64decode" => Function(1..=1, |it| {
            let text = it.text(0)?.replace(['\r', '\n'], "");
            utf8(BASE64_STANDARD.decode(text).map_err(|_| "needs base64; correct it")?)
        }),
        "base64encode" => Function(1..=1, |it| Ok(BASE64_STANDARD.encode(it.text(0)?).into())),
        "file" => Function(1..=1, |it| utf8(it.existing_file()?)),
        "filebase64" => Function(1..=1, |it| Ok(BASE64_STANDARD.encode(it.existing_file()?).into())),
        "fileexists" => Function(1..=1, |it| Ok(it.file()?.is_some().into())),
        "jsondecode" => Function(1..=1, |it| {
            let text = it.text(0)?;
            it.spend(text.len() * 16)?;
            serde_json::from_str(&text).map_err(|error| format!("needs JSON: {error}"))
        }),
        "jsonencode" => Function(1..=1, |it| Ok(json(&it.arguments[0]).into())),
        "md5" => Function(1..=1, |it| Ok(format!("{:x}", md5::compute(it.text(0)?)).into())),
        "sha1" => Function(1..=1, |it| it.digest(&digest::SHA1_FOR_LEGACY_USE_ONLY)),
        "sha256" => Function(1..=1, |it| it.digest(&digest::SHA256)),
        "sha512" => Function(1..=1, |it| it.digest(&digest::SHA512)),
        "urlencode" => Function(1..=1, |it| {
            const RESERVED: &percent_encoding::AsciiSet =
                &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
            Ok(utf8_percent_encode(&it.text(0)?, RESERVED).to_string().replace("%20", "+").into())
        }),
        "yamldecode" => Function(1..=1, yaml_decode),
        "yamlencode" => Function(1..=1, |it| {
            it.spend(weight(&it.arguments[0], MANY).unwrap_or(MANY).saturating_mul(8))?;
            Ok(serde_saphyr::to_string(&it.arguments[0]).map_err(|error| error.to_string())?.into())
        }),
        _ => return None,
    })
}

impl Call<'_> {
    fn text(&self, index: usize) -> Outcome<String> {
        values::text(&self.arguments[index])
    }

    fn number(&self, index: usize) -> Outcome<f64> {
        values::number(&self.arguments[index])
    }

    fn numbers(&self) -> Outcome<Vec<f64>> {
        self.arguments.iter().map(values::number).collect()
    }

    fn whole(&self, index: usize) -> Outcome<i64> {
        values::whole(&self.arguments[index])
    }

    fn size(&self, index: usize) -> Outcome<usize> {
        self.whole(index)?.try_into().map_err(|_| "needs a number that is not negative; correct it".into())
    }

    fn list(&self, index: usize) -> Outcome<&Vec<Value>> {
        values::items(&self.arguments[index])
    }

    fn map(&self, index: usize) -> Outcome<&Map<String, Value>> {
        values::fields(&self.arguments[index])
    }

    /// The entries of the lists that are the arguments from `first` on.
    fn joined_lists(&self, first: usize) -> Outcome<Vec<Value>> {
        let lists = self.arguments[first..].iter().map(values::items).collect::<Outcome<Vec<_>>>()?;
        Ok(lists.into_iter().flatten().cloned().collect())
    }

    fn first(&self, is_fit: fn(&Value) -> bool) -> Outcome {
        self.arguments
            .iter()
            .find(|value| is_fit(value))
            .cloned()
            .ok_or("has only empty arguments; add a default".into())
    }

    fn spend(&mut self, bytes: usize) -> Outcome<()> {
        self.budget = self.budget.saturating_sub(bytes);
        if self.budget == 0 { Err(TOO_LARGE.into()) } else { Ok(()) }
    }

    fn digest(&self, algorithm: &'static digest::Algorithm) -> Outcome {
        let digest = digest::digest(algorithm, self.text(0)?.as_bytes());
        Ok(String::from_iter(digest.as_ref().iter().map(|byte| format!("{byte:02x}"))).into())
    }

    fn file(&mut self) -> Outcome<Option<Vec<u8>>> {
        const COST_OF_OPENING: usize = 16 * 1024;
        let (path, folder) = (self.text(0)?, self.folder.ok_or("reads no file here; move the call into the job")?);
        let bytes = folder.read(&path).map_err(|why| format!("names {}, which {why}", excerpt(&path, 200)));
        self.spend(COST_OF_OPENING + bytes.as_ref().map_or(0, |bytes| bytes.as_ref().map_or(0, Vec::len)))?;
        bytes
    }

    fn existing_file(&mut self) -> Outcome<Vec<u8>> {
        let path = excerpt(&self.text(0)?, 200);
        self.file()?.ok_or_else(|| format!("names {path}, which is not in the job's folder; copy the file there"))
    }
}

fn utf8(bytes: Vec<u8>) -> Outcome {
    String::from_utf8(bytes).map(Value::from).map_err(|_| "gives bytes that are not UTF-8; keep them as base64".into())
}

fn leaves(value: &Value) -> Vec<Value> {
    value.as_array().map_or_else(|| vec![value.clone()], |items| items.iter().flat_map(leaves).collect())
}

fn range(call: &mut Call) -> Outcome {
    let (start, end, step) = match call.numbers()?[..] {
        [start, end, step] => (start, end, step),
        [start, end] => (start, end, (end - start).signum()),
        ref only => (0.0, only[0], only[0].signum()),
    };
    let count = ((end - start) / step).ceil();
    if !(0.0..=RANGE_LIMIT as f64).contains(&count) {
        return Err(format!("must reach its end in at most {RANGE_LIMIT} steps; correct it"));
    }
    (0..count as u32).map(|index| from_number(start + f64::from(index) * step)).collect()
}

fn format_list(call: &mut Call) -> Outcome {
    let (pattern, arguments) = (call.text(0)?, call.arguments.split_off(1));
    let count = arguments.iter().filter_map(Value::as_array).map(Vec::len).max().unwrap_or(1);
    let line = |index: usize| {
        let of_line = arguments.iter().map(|it| if it.is_array() { values::index(it, &index.into()) } else { Ok(it) });
        let line = format(&pattern, &of_line.collect::<Outcome<Vec<_>>>()?)?;
        call.spend(line.len() + pattern.len())?;
        Ok(line)
    };
    (0..count).map(line).collect()
}

fn regex_replace(call: &mut Call) -> Outcome {
    let (text, pattern, new) = (call.text(0)?, call.text(1)?, call.text(2)?);
    // A search takes the length of the text times that of the pattern.
    call.spend(PATTERN_LIMIT.saturating_add(text.len().saturating_mul(pattern.len())))?;
    let pattern = regex::RegexBuilder::new(&pattern).size_limit(PATTERN_LIMIT).build();
    let pattern = pattern.map_err(|_| "has a pattern that is invalid or too large; correct it")?;
    for found in pattern.find_iter(&text) {
        // Each search may run to the end of the text.
        call.spend(text.len() / 64 + new.len() + found.len().saturating_mul(new.matches('$').count()))?;
    }
    Ok(pattern.replace_all(&text, &new).into())
}

fn yaml_decode(call: &mut Call) -> Outcome {
    let (text, mut first) = (call.text(0)?, None);
    call.spend(text.len() * 64)?;
    let read = manifest::documents(&text, &mut |document| {
        first.get_or_insert(document);
        Ok(())
    });
    read.map_err(|ParseError(line, why)| format!("has text whose line {line} {why}"))?;
    call.spend(first.as_ref().map_or(0, |document| document.weight))?;
    Ok(first.map(|document| document.to_value(&mut |_, _| {})).unwrap_or_default())
}
