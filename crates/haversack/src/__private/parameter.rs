//! A function's parameters, as a schema and as readers of a call's arguments.

use std::borrow::Cow;
use std::marker::PhantomData;

use haversack_wire::{Probe, Schema};
use schemars::{JsonSchema, SchemaGenerator};
use serde::de::{self, DeserializeOwned, Deserializer, Visitor};
use serde_json::{Map, Value, json};

use crate::context::{Arguments, ToolError};

type Object = Map<String, Value>;

/// A type that a model can fill in. The trait exists for its error message.
#[diagnostic::on_unimplemented(
    message = "a model cannot fill in a `{Self}`: a parameter must implement `Deserialize` and `JsonSchema`",
    label = "not both `Deserialize` and `JsonSchema`",
    note = "if it derives `JsonSchema` already, check the version: haversack needs schemars 1, not 0.8, \
            and re-exports it as `haversack::schemars`",
    note = "if it is an alias of a `Context`, make it the first parameter and name it `ctx`"
)]
pub trait ToolParameter: DeserializeOwned + JsonSchema {}

#[diagnostic::do_not_recommend]
impl<T: DeserializeOwned + JsonSchema> ToolParameter for T {}

/// One parameter's part of the schema.
#[derive(Clone, Copy, Debug)]
pub struct Field {
    keys: Keys,
    description: &'static str,
    describe: fn(&Self, &mut SchemaGenerator, &mut Object),
    /// Tries the parameter's type on its part of the arguments.
    reader: Trial<Option<Value>>,
}

/// Is given all arguments, and what tells the parameter's own from the others.
type Trial<T> = fn(Probe<'_>, &dyn Fn(&str) -> bool) -> Tried<T>;
type Tried<T> = Result<T, serde_json::Error>;

/// The arguments that a parameter reads.
#[derive(Clone, Copy, Debug)]
struct Keys {
    /// None if it is flattened, and reads what the others leave.
    name: Option<&'static str>,
    aliases: &'static [&'static str],
}

impl Keys {
    fn has(self, key: &str) -> bool {
        self.name == Some(key) || self.aliases.contains(&key)
    }
}

/// One parameter. It holds all that needs `T`'s traits, so a missing trait is reported once.
#[derive(Debug)]
pub struct Parameter<T> {
    keys: Keys,
    description: &'static str,
    describe: fn(&Field, &mut SchemaGenerator, &mut Object),
    read: fn(Keys, &mut Object) -> Result<T, ToolError>,
    probe: Trial<T>,
}

impl<T> Parameter<T> {
    /// Its part of the schema. `reader` calls [`Parameter::probe`], and gives the result as JSON.
    pub const fn field(&self, reader: Trial<Option<Value>>) -> Field {
        Field { keys: self.keys, description: self.description, describe: self.describe, reader }
    }

    /// Reads it from those of `arguments` that are its own.
    ///
    /// # Errors
    /// Serde's, unchanged.
    pub fn probe(&self, arguments: Probe<'_>, is_own: &dyn Fn(&str) -> bool) -> Tried<T> {
        (self.probe)(arguments, is_own)
    }

    /// Removes its value from `fields`.
    ///
    /// # Errors
    /// One that tells the model which argument does not fit.
    pub fn take(&self, fields: &mut Object) -> Result<T, ToolError> {
        (self.read)(self.keys, fields)
    }
}

/// A parameter without attributes.
pub const fn parameter<T: ToolParameter>(
    key: &'static str,
    description: &'static str,
) -> Parameter<T> {
    Parameter {
        keys: Keys { name: Some(key), aliases: &[] },
        description,
        describe: describe_plain::<T>,
        read: |keys, fields| {
            let key = keys.name.unwrap_or_default();
            match fields.remove(key) {
                Some(value) => Schema::deserialize(value)
                    .map_err(|why| ToolError::new(format!("Invalid arguments: `{key}`: {why}"))),
                None => T::deserialize(Missing)
                    .map_err(|_| ToolError::new(format!("Invalid arguments: `{key}` is missing"))),
            }
        },
        probe: |arguments, is_own| match arguments.field(is_own) {
            Some(value) => T::deserialize(value),
            None => T::deserialize(Missing).map_err(|_| de::Error::missing_field("")),
        },
    }
}

/// A parameter that is the one field, named `key`, of the struct `Holder`.
pub const fn held_parameter<Holder: ToolParameter>(
    key: &'static str,
    aliases: &'static [&'static str],
) -> Parameter<Holder> {
    Parameter {
        keys: Keys { name: Some(key), aliases },
        description: "",
        describe: describe_held::<Holder>,
        read: |keys, fields| {
            let own =
                keys.name.iter().chain(keys.aliases).filter_map(|key| fields.remove_entry(*key));
            Arguments::from(Value::Object(own.collect())).into_parsed()
        },
        probe: |arguments, is_own| Holder::deserialize(arguments.only(is_own)),
    }
}

/// A parameter that is the one field, flattened, of the struct `Holder`.
pub const fn flattened_parameter<Holder: ToolParameter>() -> Parameter<Holder> {
    Parameter {
        keys: Keys { name: None, aliases: &[] },
        description: "",
        describe: describe_held::<Holder>,
        read: |_, fields| Arguments::from(Value::Object(fields.clone())).into_parsed(),
        probe: |arguments, is_own| Holder::deserialize(arguments.only(is_own)),
    }
}

/// The arguments by name.
///
/// # Errors
/// If they are not an object, which the engine has ruled out but a direct caller may not have.
pub fn fields(arguments: Arguments) -> Result<Object, ToolError> {
    match arguments.into_value() {
        Value::Object(fields) => Ok(fields),
        _ => Err(ToolError::new("Invalid arguments: expected an object")),
    }
}

/// The parameters of one function.
pub trait Signature: 'static {
    /// In the order in which they are written.
    const FIELDS: &'static [Field];
}

/// The schema of a function's parameters.
pub fn schema<S: Signature>() -> Schema {
    Schema::of::<Described<S>>().with_reader(|arguments| probe_first(S::FIELDS, arguments))
}

/// Tries the parameters that read the first argument, which is the one in question.
fn probe_first(fields: &[Field], arguments: Probe<'_>) -> Tried<Option<Value>> {
    let Some((first, _)) = arguments.fields().next() else { return Ok(None) };
    if let Some(field) = fields.iter().find(|field| field.keys.has(first)) {
        let read = (field.reader)(arguments, &|key| field.keys.has(key))?;
        return Ok(read.map(|read| Value::from_iter([(first, read)])));
    }
    let is_left = |key: &str| !fields.iter().any(|field| field.keys.has(key));
    let mut all = Object::new();
    for field in fields.iter().filter(|field| field.keys.name.is_none()) {
        if let Some(Value::Object(read)) = (field.reader)(arguments, &is_left)? {
            all.extend(read);
        }
    }
    Ok(Some(all.into()))
}

struct Described<S>(PhantomData<S>);

impl<S: Signature> JsonSchema for Described<S> {
    fn schema_name() -> Cow<'static, str> {
        "Arguments".into()
    }

    fn schema_id() -> Cow<'static, str> {
        concat!(module_path!(), "::Described").into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> schemars::Schema {
        describe_all(S::FIELDS, generator).into()
    }
}

fn describe_all(fields: &[Field], generator: &mut SchemaGenerator) -> Object {
    let mut object = Object::new();
    object.insert("type".into(), "object".into());
    object.insert("properties".into(), Object::new().into());
    for field in fields {
        (field.describe)(field, generator, &mut object);
    }
    // A misspelt optional argument must be named to the model, not dropped. A flattened map or enum
    // brings properties that cannot be listed here.
    if !object.contains_key("allOf") {
        object.entry("additionalProperties").or_insert(false.into());
    }
    object
}

fn describe_plain<T: ToolParameter>(
    field: &Field,
    generator: &mut SchemaGenerator,
    object: &mut Object,
) {
    let mut schema = generator.subschema_for::<T>();
    if !field.description.is_empty() {
        schema.insert("description".into(), field.description.into());
    }
    let key = field.keys.name.unwrap_or_default();
    object["properties"][key] = schema.to_value();
    if T::deserialize(Missing).is_err() {
        append(object, "required", key.into());
    }
}

fn describe_held<Holder: JsonSchema>(
    _: &Field,
    generator: &mut SchemaGenerator,
    object: &mut Object,
) {
    let mut own = Holder::json_schema(generator);
    for (keyword, value) in std::mem::take(own.ensure_object()) {
        match (keyword.as_str(), value) {
            ("properties", Value::Object(properties)) => {
                for (key, schema) in properties {
                    object["properties"][&key] = schema;
                }
            }
            ("required" | "allOf", Value::Array(items)) => {
                items.into_iter().for_each(|item| append(object, &keyword, item));
            }
            ("additionalProperties" | "unevaluatedProperties", Value::Bool(false))
            | ("type" | "title" | "description", _) => {}
            ("additionalProperties" | "patternProperties", value) => {
                object.insert(keyword, value);
            }
            (_, value) => append(object, "allOf", json!({ keyword: value })),
        }
    }
}

fn append(object: &mut Object, keyword: &str, item: Value) {
    if let Value::Array(items) = object.entry(keyword).or_insert_with(|| json!([])) {
        items.push(item);
    }
}

/// An argument that was left out. As in serde's derive, only an option can be read from it.
struct Missing;

impl<'de> Deserializer<'de> for Missing {
    type Error = de::value::Error;

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Self::Error> {
        Err(de::Error::custom("missing"))
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Self::Error> {
        visitor.visit_none()
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf unit
        unit_struct newtype_struct seq tuple tuple_struct map struct enum identifier ignored_any
    }
}
