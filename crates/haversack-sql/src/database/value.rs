//! Values that are bound to statements and read from rows.

use haversack_wire::{Error, ErrorKind, Result};

/// Postgres refuses a NUL in `Text`: keep text that must come back unchanged as `Bytes`, which
/// also reads as a `String`.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Value {
    Null,
    Bool(bool),
    Int(i64),
    Float(f64),
    Text(String),
    Bytes(Vec<u8>),
    /// Read from Postgres's `json` and `jsonb`; bound as text.
    Json(serde_json::Value),
}

/// Builds the parameters of a statement from anything that converts to [`Value`].
macro_rules! params {
    ($($value:expr),* $(,)?) => { &[$($crate::database::Value::from($value)),*] };
}
pub(crate) use params;

macro_rules! value_from {
    ($($from:ty => $variant:ident),*) => {$(
        impl From<$from> for Value {
            fn from(value: $from) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}
value_from!(bool => Bool, i64 => Int, u32 => Int, f64 => Float, String => Text, &String => Text,
    &str => Text, Vec<u8> => Bytes, &[u8] => Bytes);

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

/// A Rust type that a column can be read as.
pub(crate) trait FromValue: Sized {
    fn from_value(value: Value) -> Option<Self>;
}

macro_rules! from_value {
    ($($to:ty { $($pattern:pat => $read:expr),* })*) => {$(
        impl FromValue for $to {
            fn from_value(value: Value) -> Option<Self> {
                match value {
                    $($pattern => $read,)*
                    _ => None,
                }
            }
        }
    )*};
}
from_value! {
    bool { Value::Bool(value) => Some(value), Value::Int(value) => Some(value != 0) }
    i64 { Value::Int(value) => Some(value) }
    u64 { Value::Int(value) => value.try_into().ok() }
    f64 { Value::Float(value) => Some(value), Value::Int(value) => Some(value as f64) }
    String { Value::Text(text) => Some(text), Value::Bytes(bytes) => String::from_utf8(bytes).ok() }
    Vec<u8> { Value::Bytes(bytes) => Some(bytes), Value::Text(text) => Some(text.into_bytes()) }
}

impl FromValue for Value {
    fn from_value(value: Value) -> Option<Self> {
        Some(value)
    }
}

impl<T: FromValue> FromValue for Option<T> {
    fn from_value(value: Value) -> Option<Self> {
        match value {
            Value::Null => Some(None),
            value => T::from_value(value).map(Some),
        }
    }
}

/// The columns of one row, in the order of the statement.
#[derive(Clone, Debug)]
pub(crate) struct Row(pub(crate) Vec<Value>);

impl Row {
    /// Moves a column out of the row, leaving NULL.
    pub(crate) fn take<T: FromValue>(&mut self, index: usize) -> Result<T> {
        let value = self.0.get_mut(index).map(|value| std::mem::replace(value, Value::Null));
        value.and_then(T::from_value).ok_or_else(|| {
            let wanted = std::any::type_name::<T>();
            let message = format!(
                "column {index} of a stored row is not a {wanted}; did another program change it?"
            );
            Error::new(ErrorKind::Store, message)
        })
    }
}
