//! HCL's conversions between types, and its arithmetic. No message quotes a value, which could be a secret.

use std::cmp::Ordering;

use hcl_edit::expr::BinaryOperator;
use serde_json::{Map, Value};

use crate::convert::stanza::{scalar_flag, scalar_text, scalar_whole};

/// A value, or why there is none.
pub type Outcome<T = Value> = Result<T, String>;

fn unfit<T>(value: &Value, wanted: &str) -> Outcome<T> {
    let given = match value {
        Value::Null => "null",
        Value::Bool(_) => "a boolean",
        Value::Number(_) => "another number",
        Value::String(_) => "other text",
        Value::Array(_) => "a list",
        Value::Object(_) => "a map",
    };
    Err(format!("needs {wanted}, and has {given}; correct it"))
}

pub fn text(value: &Value) -> Outcome<String> {
    scalar_text(value).map_or_else(|| unfit(value, "a string"), Ok)
}

pub fn flag(value: &Value) -> Outcome<bool> {
    scalar_flag(value).map_or_else(|| unfit(value, "true or false"), Ok)
}

pub fn number(value: &Value) -> Outcome<f64> {
    let number = value.as_f64().or_else(|| value.as_str()?.parse().ok()).filter(|number| number.is_finite());
    number.map_or_else(|| unfit(value, "a number"), Ok)
}

pub fn whole(value: &Value) -> Outcome<i64> {
    scalar_whole(value).map_or_else(|| unfit(value, "a whole number"), Ok)
}

pub fn items(value: &Value) -> Outcome<&Vec<Value>> {
    value.as_array().map_or_else(|| unfit(value, "a list"), Ok)
}

pub fn fields(value: &Value) -> Outcome<&Map<String, Value>> {
    value.as_object().map_or_else(|| unfit(value, "a map"), Ok)
}

/// A number as a value, which is an integer if it can be.
pub fn from_number(number: f64) -> Outcome {
    match number {
        _ if !number.is_finite() => Err("has a result that is not a number; check for a division by 0".into()),
        _ if number.fract() == 0.0 && number.abs() < 9e18 => Ok((number as i64).into()),
        _ => Ok(number.into()),
    }
}

/// The entries of a set: in order, and each once.
pub fn set_of(mut items: Vec<Value>) -> Vec<Value> {
    items.sort_by_cached_key(|item| (item.as_i64(), scalar_text(item).unwrap_or_else(|| item.to_string())));
    items.dedup();
    items
}

/// An entry of a list, or a field of a map.
pub fn index<'a>(collection: &'a Value, key: &Value) -> Outcome<&'a Value> {
    match collection {
        Value::Array(items) => (usize::try_from(whole(key)?).ok().and_then(|index| items.get(index)))
            .ok_or_else(|| format!("has an index outside a list of {}; correct it", items.len())),
        Value::Object(fields) => {
            fields.get(&text(key)?).ok_or_else(|| "has a key that its map lacks; correct it".into())
        }
        _ => unfit(collection, "a list or a map"),
    }
}

/// The keys and values that a loop goes through. An entry of a set is its own key.
pub fn pairs(collection: Value, is_set: bool) -> Outcome<Vec<(Value, Value)>> {
    match collection {
        Value::Array(items) if is_set => Ok(items.into_iter().map(|item| (item.clone(), item)).collect()),
        Value::Array(items) => Ok((0..).map(Value::from).zip(items).collect()),
        Value::Object(fields) => Ok(fields.into_iter().map(|(key, value)| (key.into(), value)).collect()),
        _ => unfit(&collection, "a list or a map"),
    }
}

pub fn operate(left: &Value, operator: BinaryOperator, right: &Value) -> Outcome {
    let compare = |holds: fn(Ordering) -> bool| Ok(holds(number(left)?.total_cmp(&number(right)?)).into());
    // Whole numbers stay exact past the 53 bits of a float.
    let calculate = |exactly: fn(i64, i64) -> Option<i64>, roughly: fn(f64, f64) -> f64| match left
        .as_i64()
        .zip(right.as_i64())
        .and_then(|(left, right)| exactly(left, right))
    {
        Some(result) => Ok(result.into()),
        None => from_number(roughly(number(left)?, number(right)?)),
    };
    match operator {
        BinaryOperator::Eq => Ok((left == right).into()),
        BinaryOperator::NotEq => Ok((left != right).into()),
        BinaryOperator::And => Ok((flag(left)? && flag(right)?).into()),
        BinaryOperator::Or => Ok((flag(left)? || flag(right)?).into()),
        BinaryOperator::Less => compare(Ordering::is_lt),
        BinaryOperator::LessEq => compare(Ordering::is_le),
        BinaryOperator::Greater => compare(Ordering::is_gt),
        BinaryOperator::GreaterEq => compare(Ordering::is_ge),
        BinaryOperator::Plus => calculate(i64::checked_add, |left, right| left + right),
        BinaryOperator::Minus => calculate(i64::checked_sub, |left, right| left - right),
        BinaryOperator::Mul => calculate(i64::checked_mul, |left, right| left * right),
        BinaryOperator::Mod => calculate(i64::checked_rem, |left, right| left % right),
        BinaryOperator::Div => calculate(|_, _| None, |left, right| left / right),
    }
}
