//! Which fields are left out of the JSON.

/// Whether `value` is its type's default. It is for `skip_serializing_if`: what is left out reads back as the default.
pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
