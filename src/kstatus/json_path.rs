//! The JSONPath dialect of `kubectl wait`, which differs from RFC 9535: braces and the first dot are optional, a name
//! may hold any character that is escaped with a backslash, and a filter makes one comparison.

use std::cmp::Ordering;

use serde_json::Value;

/// The refusal of a second `..`. Each multiplies the matches, and the work must stay in proportion to the object.
const ONE_DESCENT: &str = "has .. more than once, or inside a filter";

#[derive(Clone, Debug, PartialEq)]
pub struct JsonPath(Vec<Step>);

#[derive(Clone, Debug, PartialEq)]
enum Step {
    Field(String),
    Children,
    Descendants,
    Index(i64),
    Slice(Option<i64>, Option<i64>),
    Filter(JsonPath, Option<(&'static [Ordering], Value)>),
}

impl JsonPath {
    /// Parses a path. The error quotes it, and says what is wrong and what to write.
    pub fn parse(text: &str) -> Result<Self, String> {
        Self::parse_relaxed(text.trim())
            .map_err(|error| format!("{text:?} {error}; write one path as for kubectl wait, such as {{.status.phase}}"))
    }

    fn parse_relaxed(text: &str) -> Result<Self, String> {
        let body = match text.strip_prefix('{') {
            Some(rest) => rest.strip_suffix('}').ok_or("does not end with }")?.trim(),
            None => text,
        };
        let body = body.strip_prefix('$').unwrap_or(body);
        if body.is_empty() {
            return Err("names no field".into());
        }
        let dotted = if body.starts_with(['.', '[']) { body.to_owned() } else { format!(".{body}") };
        let mut parser = Parser { rest: &dotted };
        let path = parser.path(false)?;
        if parser.rest.is_empty() { Ok(path) } else { Err(parser.unexpected()) }
    }

    /// Every value that the path leads to. A null counts as absent.
    pub fn find<'a>(&self, root: &'a Value) -> Vec<&'a Value> {
        let mut found = vec![root];
        for step in &self.0 {
            found = found.into_iter().flat_map(|value| step.apply(value)).collect();
        }
        found.retain(|value| !value.is_null());
        found
    }
}

impl Step {
    fn apply<'a>(&self, value: &'a Value) -> Vec<&'a Value> {
        let items = value.as_array().map_or(&[][..], Vec::as_slice);
        let length = items.len() as i64;
        let position = |index: i64| if index < 0 { index + length } else { index };
        match self {
            Step::Field(name) => value.get(name).into_iter().collect(),
            Step::Children => value.as_object().into_iter().flat_map(|map| map.values()).chain(items).collect(),
            Step::Descendants => {
                let below = Step::Children.apply(value).into_iter().flat_map(|child| self.apply(child));
                std::iter::once(value).chain(below).collect()
            }
            Step::Index(index) => {
                usize::try_from(position(*index)).ok().and_then(|index| items.get(index)).into_iter().collect()
            }
            Step::Slice(start, end) => {
                let bound = |index: i64| position(index).clamp(0, length) as usize;
                items.get(bound(start.unwrap_or(0))..bound(end.unwrap_or(length))).into_iter().flatten().collect()
            }
            Step::Filter(path, comparison) => {
                let passes = |found: &Value| {
                    comparison.as_ref().is_none_or(|(accepted, literal)| {
                        compare(found, literal).is_some_and(|order| accepted.contains(&order))
                    })
                };
                items.iter().filter(|item| path.find(item).into_iter().any(passes)).collect()
            }
        }
    }
}

fn compare(left: &Value, right: &Value) -> Option<Ordering> {
    match (left, right) {
        (Value::String(left), Value::String(right)) => Some(left.cmp(right)),
        (Value::Bool(left), Value::Bool(right)) => Some(left.cmp(right)),
        _ => left.as_f64()?.partial_cmp(&right.as_f64()?),
    }
}

struct Parser<'a> {
    rest: &'a str,
}

impl Parser<'_> {
    fn path(&mut self, in_filter: bool) -> Result<JsonPath, String> {
        let mut steps = Vec::new();
        loop {
            if self.eat("..") {
                if in_filter || steps.contains(&Step::Descendants) {
                    return Err(ONE_DESCENT.into());
                }
                steps.extend([Step::Descendants, self.field()?]);
            } else if self.eat("[") || self.eat(".[") {
                steps.push(self.subscript(in_filter)?);
                self.expect("]")?;
            } else if self.eat(".") {
                steps.push(self.field()?);
            } else {
                return Ok(JsonPath(steps));
            }
        }
    }

    fn field(&mut self) -> Result<Step, String> {
        if self.eat("*") {
            return Ok(Step::Children);
        }
        let name = self.text_until(|next| next.is_whitespace() || ".,[]{}()$@=!<>'\"".contains(next));
        if name.is_empty() { Err(self.unexpected()) } else { Ok(Step::Field(name)) }
    }

    fn subscript(&mut self, in_filter: bool) -> Result<Step, String> {
        if self.eat("*") {
            return Ok(Step::Children);
        }
        if !in_filter && self.eat("?(") {
            return self.filter();
        }
        if let Some(name) = self.quoted()? {
            return Ok(Step::Field(name));
        }
        let start = self.integer();
        if self.eat(":") {
            return Ok(Step::Slice(start, self.integer()));
        }
        start.map(Step::Index).ok_or_else(|| self.unexpected())
    }

    fn filter(&mut self) -> Result<Step, String> {
        use Ordering::{Equal, Greater, Less};
        const OPERATORS: [(&str, &[Ordering]); 6] = [
            ("==", &[Equal]),
            ("!=", &[Less, Greater]),
            ("<=", &[Less, Equal]),
            (">=", &[Greater, Equal]),
            ("<", &[Less]),
            (">", &[Greater]),
        ];
        self.expect("@")?;
        let path = self.path(true)?;
        self.rest = self.rest.trim_start();
        let operator = OPERATORS.into_iter().find(|(symbol, _)| self.eat(symbol));
        let comparison = operator.map(|(_, accepted)| self.literal().map(|literal| (accepted, literal))).transpose()?;
        self.expect(")")?;
        Ok(Step::Filter(path, comparison))
    }

    fn literal(&mut self) -> Result<Value, String> {
        self.rest = self.rest.trim_start();
        if let Some(text) = self.quoted()? {
            return Ok(Value::String(text));
        }
        let word = self.text_until(|next| next == ')' || next.is_whitespace());
        let literal = serde_json::from_str(&word).ok().filter(|value: &Value| value.is_number() || value.is_boolean());
        literal.ok_or_else(|| format!("compares with {word:?}, which is not quoted text, a number, true or false"))
    }

    fn quoted(&mut self) -> Result<Option<String>, String> {
        let Some(quote) = ["'", "\""].into_iter().find(|quote| self.eat(quote)) else { return Ok(None) };
        let text = self.text_until(|next| quote.contains(next));
        self.expect(quote)?;
        Ok(Some(text))
    }

    fn integer(&mut self) -> Option<i64> {
        let end = self.rest.find(|next: char| next != '-' && !next.is_ascii_digit()).unwrap_or(self.rest.len());
        let number = self.rest[..end].parse().ok()?;
        self.rest = &self.rest[end..];
        Some(number)
    }

    fn text_until(&mut self, ends: impl Fn(char) -> bool) -> String {
        let mut text = String::new();
        let mut characters = self.rest.chars();
        while let Some(next) = characters.next().filter(|next| !ends(*next)) {
            text.push(if next == '\\' { characters.next().unwrap_or(next) } else { next });
            self.rest = characters.as_str();
        }
        text
    }

    fn eat(&mut self, token: &str) -> bool {
        self.rest.strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    fn expect(&mut self, token: &str) -> Result<(), String> {
        self.rest = self.rest.trim_start();
        if self.eat(token) { Ok(()) } else { Err(format!("{}, where {token} belongs", self.unexpected())) }
    }

    fn unexpected(&self) -> String {
        if self.rest.is_empty() { "ends too soon".into() } else { format!("cannot be read at {:?}", self.rest) }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    fn object() -> Value {
        json!({
            "metadata": {"labels": {"app.kubernetes.io/part-of": "shop"}},
            "status": {"phase": "Running", "gone": null, "conditions": [
                {"type": "Ready", "status": "True", "count": 1, "ok": true},
                {"type": "Synced", "status": "False", "count": 5},
            ]},
        })
    }

    #[test]
    fn paths_find_what_they_name() {
        let table = [
            ("{.status.phase}", json!(["Running"])),
            (".status.phase", json!(["Running"])),
            ("status.phase", json!(["Running"])),
            ("{status.phase}", json!(["Running"])),
            ("{$.status.phase}", json!(["Running"])),
            ("{..phase}", json!(["Running"])),
            ("{.status.gone}", json!([])),
            ("{.status.phase.deeper}", json!([])),
            (r"{.metadata.labels.app\.kubernetes\.io/part-of}", json!(["shop"])),
            ("{.metadata.labels['app.kubernetes.io/part-of']}", json!(["shop"])),
            ("{.metadata.labels.*}", json!(["shop"])),
            ("{.status.conditions[0].type}", json!(["Ready"])),
            ("{.status.conditions[-1].type}", json!(["Synced"])),
            ("{.status.conditions[2].type}", json!([])),
            ("{.status.conditions[-3].type}", json!([])),
            ("{.status.conditions[1:].type}", json!(["Synced"])),
            ("{.status.conditions[2:1].type}", json!([])),
            ("{.status.conditions[*].type}", json!(["Ready", "Synced"])),
            (r#"{.status.conditions[?(@.type=="Ready")].status}"#, json!(["True"])),
            ("{.status.conditions[?(@.type != 'Ready')].status}", json!(["False"])),
            ("{.status.conditions[?(@.count>=5)].type}", json!(["Synced"])),
            ("{.status.conditions[?(@.count<5)].type}", json!(["Ready"])),
            ("{.status.conditions[?(@.ok==true)].type}", json!(["Ready"])),
            ("{.status.conditions[?(@.ok)].type}", json!(["Ready"])),
        ];
        for (path, expected) in table {
            assert_eq!(json!(JsonPath::parse(path).unwrap().find(&object())), expected, "{path}");
        }
    }

    #[test]
    fn a_malformed_path_is_named_with_its_fault() {
        let table = [
            ("{}", "names no field"),
            ("{.status.phase", "does not end with }"),
            ("{.status.}", "ends too soon"),
            ("{.a}{.b}", "cannot be read at \"}{.b\""),
            (".status.phase=Running", "cannot be read at \"=Running\""),
            ("{.a[0}", "where ] belongs"),
            ("{.a[first]}", "cannot be read at \"first]\""),
            ("{.a[?(@.type=Ready)]}", "where ) belongs"),
            ("{.a[?(@.type==Ready)]}", "not quoted text"),
            ("{..a..b}", ONE_DESCENT),
        ];
        for (path, expected) in table {
            let error = JsonPath::parse(path).unwrap_err();
            assert!(error.contains(path) && error.contains(expected), "{error}");
        }
    }

    proptest! {
        #[test]
        fn any_text_is_refused_by_name_or_finds_no_null(text in r#"(status|conditions|gone|\[\?\(@|[-.*$\\'"=<:(){}\[\]01é ]){0,12}"#) {
            match JsonPath::parse(&text) {
                Ok(path) => prop_assert!(!path.find(&object()).contains(&&Value::Null)),
                Err(error) => prop_assert!(error.starts_with(&format!("{text:?}")), "{}", error),
            }
        }
    }
}
