//! Declaring the objects of a reply, which are filled where they lie.
//!
//! serde's derive takes a list for a struct's fields in order, and so misreads what it should refuse.
//! It also runs code for each of the many fields that a reply does not have.

use std::fmt;

use serde::de::{Deserialize, Error, IgnoredAny, MapAccess, SeqAccess, Unexpected, Visitor};

use super::json::Text;

/// Declares structs that deserialize from objects. A field that is absent keeps its default, one that
/// is unknown is passed over, and one that is repeated is an error. `as` gives a field's names in JSON,
/// where they are not its own.
macro_rules! objects {
    (@names $key:ident $field:ident) => { $key == stringify!($field) };
    (@names $key:ident $field:ident $($name:literal)+) => { matches!($key, $($name)|+) };
    ($(
        $(#[$attribute:meta])*
        $vis:vis struct $type:ident $(<$life:lifetime>)? {$(
            $(#[$doc:meta])*
            $field_vis:vis $field:ident $(as $($name:literal)|+)?: $field_type:ty,
        )*}
    )*) => {$(
        $(#[$attribute])*
        #[derive(Default)]
        $vis struct $type $(<$life>)? {$(
            $(#[$doc])*
            $field_vis $field: $field_type,
        )*}

        impl<'de $(: $life, $life)?> $crate::codec::Fill<'de> for $type $(<$life>)? {
            fn fill<A>(&mut self, key: &str, map: &mut A) -> Result<u64, A::Error>
            where
                A: serde::de::MapAccess<'de>,
            {
                let mut bits = (0..).map(|place| 1 << place);
                $(if let Some(bit) = bits.next() && objects!(@names key $field $($($name)+)?) {
                    return $crate::codec::next_value(map, &mut self.$field, bit);
                })*
                $crate::codec::next_value(map, &mut serde::de::IgnoredAny, 0)
            }
        }

        impl<'de $(: $life, $life)?> serde::Deserialize<'de> for $type $(<$life>)? {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                let mut object = Self::default();
                deserializer.deserialize_struct("", &[], $crate::codec::Filler(&mut object))?;
                Ok(object)
            }
        }
    )*};
}

pub(crate) use objects;

pub(crate) trait Fill<'de> {
    /// Reads the value of `key`, which comes next in `map`. Gives the field's own bit, if it has one.
    fn fill<A: MapAccess<'de>>(&mut self, key: &str, map: &mut A) -> Result<u64, A::Error>;
}

pub(crate) struct Filler<'o, T>(pub(crate) &'o mut T);

impl<'de, T: Fill<'de>> Visitor<'de> for Filler<'_, T> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<(), A::Error> {
        each_key(map, &mut |key, map| self.0.fill(key, map))
    }

    // PHP writes an empty object as `[]`.
    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        match items.next_element()? {
            Some(IgnoredAny) => Err(Error::invalid_type(Unexpected::Seq, &self)),
            None => Ok(()),
        }
    }
}

type FillWith<'f, A, E> = dyn FnMut(&str, &mut A) -> Result<u64, E> + 'f;

/// One copy serves all objects.
#[inline(never)]
fn each_key<'de, A: MapAccess<'de>>(
    mut map: A,
    fill: &mut FillWith<'_, A, A::Error>,
) -> Result<(), A::Error> {
    let mut filled = 0;
    while let Some(key) = map.next_key::<Text<'_>>()? {
        let bit = fill(&key, &mut map)?;
        if filled & bit != 0 {
            return Err(Error::custom(format_args!("duplicate field `{}`", &*key)));
        }
        filled |= bit;
    }
    Ok(())
}

/// One copy serves all fields of a type.
#[inline(never)]
pub(crate) fn next_value<'de, A: MapAccess<'de>, T: Deserialize<'de>>(
    map: &mut A,
    field: &mut T,
    bit: u64,
) -> Result<u64, A::Error> {
    *field = map.next_value()?;
    Ok(bit)
}
