//! A deserializer that sees which variant of an enum a value is read as.

use std::cell::Cell;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use serde::de::value::BorrowedStrDeserializer;
use serde::de::{self, DeserializeSeed, Deserializer, Error as _, Visitor};
use serde_json::{Error, Value};

/// Reads a value as the user's type, and gives the result as JSON if the type can be serialized.
pub(crate) type Reader = fn(Probe<'_>) -> Result<Option<Value>, Error>;

/// Equal for two names of one variant.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Variant(u64);

/// The one value in a document whose variant is wanted.
#[derive(Debug)]
pub(super) struct Watch<'a> {
    value: Option<&'a Value>,
    is_tag: Cell<bool>,
    variant: Cell<Option<Variant>>,
}

impl<'a> Watch<'a> {
    pub(super) fn new(value: Option<&'a Value>) -> Self {
        Self { value, is_tag: Cell::new(false), variant: Cell::new(None) }
    }

    pub(super) fn variant(&self) -> Option<Variant> {
        self.variant.get()
    }
}

/// A value that the user's type is tried on.
#[derive(Clone, Copy, Debug)]
pub struct Probe<'a> {
    value: &'a Value,
    watch: &'a Watch<'a>,
}

impl<'a> Probe<'a> {
    pub(super) fn new(value: &'a Value, watch: &'a Watch<'a>) -> Self {
        Self { value, watch }
    }

    /// The fields, if it is an object.
    pub fn fields(self) -> impl Iterator<Item = (&'a str, Self)> {
        let fields = self.value.as_object().into_iter().flatten();
        fields.map(move |(key, value)| (key.as_str(), Self { value, ..self }))
    }

    /// The first field whose key `is_wanted` accepts.
    pub fn field(self, is_wanted: &dyn Fn(&str) -> bool) -> Option<Self> {
        self.fields().find(|(key, _)| is_wanted(key)).map(|(_, field)| field)
    }

    /// The same object with only the fields whose keys `keep` accepts.
    pub fn only(self, keep: &'a dyn Fn(&str) -> bool) -> impl Deserializer<'a, Error = Error> {
        let fields = Box::new(self.fields().filter(move |(key, _)| keep(key)));
        de::value::MapAccessDeserializer::new(Fields { fields, next: None })
    }

    fn is_watched(self) -> bool {
        self.watch.value.is_some_and(|watched| std::ptr::eq(watched, self.value))
    }

    /// Serde's derive reads a variant's name as an enum of its own, with one variant for all aliases.
    fn note<T>(self, name: &T) {
        if self.is_watched() {
            let hash =
                BuildHasherDefault::<DefaultHasher>::new().hash_one(std::mem::discriminant(name));
            self.watch.variant.set(Some(Variant(hash)));
        }
    }
}

impl<'a> Deserializer<'a> for Probe<'a> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.value {
            Value::Object(_) => {
                visitor.visit_map(Fields { fields: Box::new(self.fields()), next: None })
            }
            Value::Array(items) => {
                let items = items.iter().map(|value| Self { value, ..self });
                de::value::SeqDeserializer::new(items).deserialize_any(visitor)
            }
            scalar => scalar.deserialize_any(visitor),
        }
    }

    fn deserialize_option<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        if self.value.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'a>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        // serde_json knows its `RawValue` by such a name.
        if name.starts_with('$') {
            self.value.deserialize_newtype_struct(name, visitor)
        } else {
            visitor.visit_newtype_struct(self)
        }
    }

    fn deserialize_enum<V: Visitor<'a>>(
        self,
        name: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        let mut fields = self.fields();
        match (self.value, fields.next(), fields.next()) {
            (Value::String(name), ..) => visitor.visit_enum(Enum {
                whole: self,
                name,
                content: Self { value: &Value::Null, ..self },
            }),
            (_, Some((name, content)), None) => {
                visitor.visit_enum(Enum { whole: self, name, content })
            }
            _ => self.value.deserialize_enum(name, variants, visitor),
        }
    }

    fn deserialize_identifier<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        self.watch.is_tag.set(self.is_watched());
        self.value.deserialize_identifier(visitor)
    }

    fn deserialize_ignored_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_unit()
    }

    serde::forward_to_deserialize_any! {
        <W: Visitor<'a>>
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf unit
        unit_struct seq tuple tuple_struct map struct
    }
}

impl<'a> de::IntoDeserializer<'a, Error> for Probe<'a> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

struct Fields<'a> {
    fields: Box<dyn Iterator<Item = (&'a str, Probe<'a>)> + 'a>,
    next: Option<Probe<'a>>,
}

impl<'a> de::MapAccess<'a> for Fields<'a> {
    type Error = Error;

    fn next_key_seed<K: DeserializeSeed<'a>>(
        &mut self,
        seed: K,
    ) -> Result<Option<K::Value>, Error> {
        let Some((key, field)) = self.fields.next() else { return Ok(None) };
        self.next = Some(field);
        // Only serde_json's own maps know that a key may be a number.
        Value::from_iter([(key, Value::Null)]).deserialize_map(FirstKey(seed))
    }

    fn next_value_seed<V: DeserializeSeed<'a>>(&mut self, seed: V) -> Result<V::Value, Error> {
        let field = self.next.take().ok_or_else(|| Error::custom("a value without a key"))?;
        let read = seed.deserialize(field)?;
        if field.watch.is_tag.take() {
            field.note(&read);
        }
        Ok(read)
    }
}

struct FirstKey<K>(K);

impl<'a, K: DeserializeSeed<'a>> Visitor<'a> for FirstKey<K> {
    type Value = Option<K::Value>;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: de::MapAccess<'a>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        map.next_key_seed(self.0)
    }
}

struct Enum<'a> {
    whole: Probe<'a>,
    name: &'a str,
    content: Probe<'a>,
}

impl<'a> de::EnumAccess<'a> for Enum<'a> {
    type Error = Error;
    type Variant = Probe<'a>;

    fn variant_seed<V: DeserializeSeed<'a>>(self, seed: V) -> Result<(V::Value, Probe<'a>), Error> {
        let name = seed.deserialize(BorrowedStrDeserializer::<Error>::new(self.name))?;
        self.whole.note(&name);
        Ok((name, self.content))
    }
}

impl<'a> de::VariantAccess<'a> for Probe<'a> {
    type Error = Error;

    fn unit_variant(self) -> Result<(), Error> {
        serde::Deserialize::deserialize(self)
    }

    fn newtype_variant_seed<T: DeserializeSeed<'a>>(self, seed: T) -> Result<T::Value, Error> {
        seed.deserialize(self)
    }

    fn tuple_variant<V: Visitor<'a>>(self, _: usize, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_any(visitor)
    }

    fn struct_variant<V: Visitor<'a>>(
        self,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.deserialize_any(visitor)
    }
}
