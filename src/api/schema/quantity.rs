//! Kubernetes quantities as numbers, in thousandths, which is the precision at which admission compares them.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::api::resource::Quantity;

/// Thousandths of a core or of a byte. A parsed one fits in 64 bits, so sums and products do not overflow.
pub type Amount = i128;
/// Requests, limits or bounds, by the name of the resource.
pub type ResourceList = Option<BTreeMap<String, Quantity>>;

pub const ONE: Amount = 1000;
pub const MEBIBYTE: Amount = ONE << 20;

const BINARY: [&str; 6] = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
const DECIMAL: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];

/// The amount of one resource, if the list has it.
pub fn amount(list: &ResourceList, resource: &str) -> Option<Amount> {
    parse(&list.as_ref()?.get(resource)?.0)
}

fn parse(text: &str) -> Option<Amount> {
    let is_numeral = |character: char| character.is_ascii_digit() || matches!(character, '.' | '+' | '-');
    let (number, suffix) = text.split_at(text.find(|character| !is_numeral(character)).unwrap_or(text.len()));
    let place = |suffixes: &[&str]| suffixes.iter().position(|known| *known == suffix).map(|place| place as i32);
    let scale = match (place(&BINARY), place(&DECIMAL)) {
        (Some(place), _) => 1000.0 * 1024_f64.powi(place + 1),
        (_, Some(place)) => 1000_f64.powi(place - 2),
        _ => 1000.0 * 10_f64.powi(suffix.strip_prefix(['e', 'E'])?.parse().ok()?),
    };
    let exact = number.parse::<f64>().ok()? * scale;
    // Kubernetes rounds up, but a fraction that binary cannot hold is no reason to.
    let rounded = if (exact - exact.round()).abs() < 1e-7 { exact.round() } else { exact.ceil() };
    Some((rounded as i64).max(0).into())
}

pub fn quantity(amount: Amount) -> Quantity {
    Quantity(match amount {
        0 => "0".into(),
        _ if amount % MEBIBYTE == 0 => format!("{}Mi", amount / MEBIBYTE),
        _ if amount % ONE == 0 => (amount / ONE).to_string(),
        _ => format!("{amount}m"),
    })
}
