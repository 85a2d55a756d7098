//! Leaves fields at their defaults out of serialised objects.

pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
