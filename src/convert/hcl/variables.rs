//! Gives a job's variables their values and their types, and declares its locals.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use hcl_edit::expr::Expression;
use hcl_edit::structure::{Block, Body};
use serde_json::Value;

use super::blocks::label;
use super::parse::{check_size, parse};
use super::scope::{Evaluated, Local, Scope};
use super::values::{self, Outcome};
use crate::convert::source::{Options, Source};
use crate::manifest::{Diagnostic, ParseError};

/// The values that the user has given.
pub struct Given(BTreeMap<String, Input>);

enum Input {
    /// From the command line or the environment. It is HCL if the variable is a list or a map.
    Raw(String),
    Typed(Value),
}

impl Given {
    pub fn of(options: &Options) -> Result<Self, Diagnostic> {
        let raw = |(name, text): (&String, &String)| (name.clone(), Input::Raw(text.clone()));
        let mut given = BTreeMap::from_iter(options.environment.iter().map(raw));
        for file in &options.variable_files {
            let values = read_file(file).map_err(|error| file.locate(error))?;
            given.extend(values.into_iter().map(|(name, value)| (name, Input::Typed(value))));
        }
        given.extend(options.variables.iter().map(raw));
        Ok(Self(given))
    }
}

fn read_file(file: &Source) -> Evaluated<BTreeMap<String, Value>> {
    if file.text.trim_start().starts_with('{') {
        let invalid = |error: serde_json::Error| ParseError(error.line(), format!("is not valid JSON: {error}"));
        return serde_json::from_str(&file.text).map_err(invalid);
    }
    let (text, body) = parse(&file.text)?;
    let mut scope = Scope::new(&text, None);
    if let Some(block) = body.blocks().next() {
        return Err(scope.error(block, "has a block, and a file of values may not; write NAME = VALUE"));
    }
    body.attributes().map(|it| Ok((it.key.as_str().to_owned(), scope.evaluate(&it.value)?))).collect()
}

pub fn declare<'a>(
    body: &'a Body,
    given: &Given,
    scope: &mut Scope<'a>,
    names: &mut BTreeSet<String>,
) -> Evaluated<()> {
    let attribute = |block: &'a Block, name| block.body.get_attribute(name).map(|attribute| &attribute.value);
    let short = body.get_blocks("variables").flat_map(|block| block.body.attributes().map(move |it| (block, it)));
    let short = short.map(|(block, it)| (block, it.key.as_str(), Some(&it.value), None));
    let long = body.get_blocks("variable").map(|it| (it, label(it), attribute(it, "default"), attribute(it, "type")));
    let mut unset = Vec::new();
    for (block, name, default, kind) in short.chain(long) {
        names.insert(name.into());
        let default = default.map(|default| scope.evaluate(default)).transpose()?;
        let value = match given.0.get(name) {
            Some(Input::Typed(value)) => Ok(value.clone()),
            Some(Input::Raw(text)) => read_raw(text, kind, &default),
            None if let Some(default) = default => Ok(default),
            None => {
                unset.push((scope.line(block), name));
                continue;
            }
        };
        let value = value.and_then(|value| kind.map_or(Ok(value.clone()), |kind| conform(value, kind)));
        let value = value.map_err(|why| scope.error(block, format!("variable {name} {why}")))?;
        scope.pay_for(&value, block)?;
        if scope.variables.insert(name.into(), Rc::new(value)).is_some() {
            return Err(scope.error(block, format!("variable {name} is declared twice; remove one")));
        }
        if matches!(kind, Some(Expression::FuncCall(call)) if call.name.name.as_str() == "set") {
            scope.sets.insert(name.into());
        }
    }
    if let Some((line, first)) = unset.first() {
        let names = Vec::from_iter(unset.iter().map(|(_, name)| *name)).join(", ");
        let message = format!("these variables have no value: {names}; pass --var {first}=VALUE, or a --var-file");
        return Err(ParseError(*line, message));
    }
    for local in body.get_blocks("locals").flat_map(|block| block.body.attributes()) {
        if scope.locals.insert(local.key.as_str(), Local::Waiting(&local.value)).is_some() {
            return Err(scope.error(local, format!("local {} is declared twice; remove one", local.key.as_str())));
        }
    }
    for rule in body.get_blocks("variable").flat_map(|variable| variable.body.get_blocks("validation")) {
        if let Some((condition, message)) = attribute(rule, "condition").zip(attribute(rule, "error_message"))
            && !scope.evaluate_as(condition, values::flag)?
        {
            let message = scope.evaluate_as(message, values::text)?;
            return Err(scope.error(rule, format!("a variable fails its validation: {message}")));
        }
    }
    Ok(())
}

fn read_raw(text: &str, kind: Option<&Expression>, default: &Option<Value>) -> Outcome {
    let is_collection = match kind {
        Some(kind) => matches!(kind, Expression::FuncCall(_)),
        None => default.as_ref().is_some_and(|default| default.is_array() || default.is_object()),
    };
    if !is_collection {
        // With no type of its own, a variable has its default's.
        return match default.as_ref().filter(|_| kind.is_none()) {
            Some(Value::Bool(_)) => values::flag(&text.into()).map(Value::from),
            Some(Value::Number(_)) => as_number(&text.into()),
            _ => Ok(text.into()),
        };
    }
    check_size(text)?;
    let unfit = || r#"takes a list or a map; write it as HCL, such as ["a", "b"]"#.to_owned();
    let expression = hcl_edit::parser::parse_expr(text).map_err(|_| unfit())?;
    Scope::new(text, None).evaluate(&expression).ok().filter(|value| !value.is_string()).ok_or_else(unfit)
}

fn as_number(value: &Value) -> Outcome {
    values::whole(value).map(Value::from).or_else(|_| values::from_number(values::number(value)?))
}

/// Converts a value to a type such as `list(string)`.
fn conform(value: Value, kind: &Expression) -> Outcome {
    let (name, inner) = match kind {
        Expression::Variable(name) => (name.as_str(), None),
        Expression::FuncCall(call) => (call.name.name.as_str(), call.args.get(0)),
        _ => ("any", None),
    };
    let each =
        |inner| values::items(&value)?.iter().map(|item| conform(item.clone(), inner)).collect::<Outcome<Vec<_>>>();
    match (name, inner) {
        _ if value.is_null() => Ok(value),
        ("string", _) => values::text(&value).map(Value::from),
        ("bool", _) => values::flag(&value).map(Value::from),
        ("number", _) => as_number(&value),
        ("list", Some(inner)) => each(inner).map(Value::from),
        ("set", Some(inner)) => each(inner).map(|items| values::set_of(items).into()),
        ("map", Some(inner)) => values::fields(&value)?
            .iter()
            .map(|(key, field)| Ok((key.clone(), conform(field.clone(), inner)?)))
            .collect(),
        ("object", Some(Expression::Object(kinds))) => {
            let mut fields = values::fields(&value)?.clone();
            for (key, kind) in kinds.iter().filter_map(|(key, kind)| Some((key.as_ident()?.as_str(), kind.expr()))) {
                let field = fields.remove(key).ok_or_else(|| format!("lacks the field {key}; add it"))?;
                fields.insert(key.into(), conform(field, kind)?);
            }
            Ok(fields.into())
        }
        _ => Ok(value),
    }
}
