//! One canonical JSON schema for a type: rewritten for each provider, and enforced here.

mod answer;
mod canonical;
mod check;
mod dialect;
mod explain;
mod flatten;
mod formats;
mod nullable;
mod rendered;
mod rewrite;
mod rules;
mod scalar;
mod tree;

use std::any::TypeId;
use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, LazyLock, OnceLock, PoisonError, RwLock};

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

pub(crate) use dialect::Dialect;
pub(crate) use rendered::Rendered;

use self::dialect::Form;
use self::rules::Rules;
use self::tree::Node;
use crate::error::{Error, ErrorKind, Result};
use crate::limits::Limits;
use crate::punctuation::is_deeper_than;

/// The only field of the object around a root of another kind.
pub(crate) const WRAPPER_FIELD: &str = "value";

/// The JSON schema of a tool's arguments or of an answer. Cheap to clone.
///
/// ```
/// # use haversack_wire::{Limits, Schema};
/// let schema = Schema::of::<Vec<u8>>();
/// let invalid = schema.read(r#"{"value": [1, 300]}"#, &Limits::default()).unwrap_err();
/// assert_eq!(invalid.to_string(), "`value[1]` must be at most 255, not 300");
/// ```
#[derive(Clone)]
pub struct Schema(Arc<Inner>);

struct Inner {
    canonical: Value,
    wrapped: Option<Value>,
    /// Whether it came from a Rust type.
    derived: bool,
    rules: OnceLock<Rules>,
    forms: [OnceLock<Result<Rendered, String>>; Form::COUNT],
}

impl Schema {
    /// The schema of `T`. It is made once, and shared by later calls.
    pub fn of<T: JsonSchema + ?Sized + 'static>() -> Self {
        Self::cached(TypeId::of::<T>(), || schemars::schema_for!(T).to_value())
    }

    fn cached(id: TypeId, generate: fn() -> Value) -> Self {
        static BY_TYPE: RwLock<BTreeMap<TypeId, Schema>> = RwLock::new(BTreeMap::new());
        if let Some(schema) = BY_TYPE.read().unwrap_or_else(PoisonError::into_inner).get(&id) {
            return schema.clone();
        }
        let (root, fault) = canonical::canonical(&generate());
        if let Some(fault) = fault {
            tracing::warn!(fault, "a part of a type's JSON schema cannot be checked");
        }
        let schema = Self::from_canonical(root, true);
        BY_TYPE.write().unwrap_or_else(PoisonError::into_inner).entry(id).or_insert(schema).clone()
    }

    /// A schema written by hand or received from elsewhere, in any draft.
    ///
    /// `{}` is taken for an object, as tool servers mean it; `true` allows any value.
    ///
    /// # Errors
    /// If it is not a JSON schema, or refers to something outside itself.
    pub fn new(schema: Value) -> Result<Self> {
        let is_blank = schema.as_object().is_some_and(Node::is_empty);
        match canonical::canonical(&if is_blank { json!({"type": "object"}) } else { schema }) {
            (root, None) => Ok(Self::from_canonical(root, false)),
            (_, Some(fault)) => Err(Error::new(
                ErrorKind::InvalidInput,
                format!("not a usable JSON schema: {fault}"),
            )),
        }
    }

    /// The schema of an object without fields.
    pub fn empty() -> Self {
        static EMPTY: LazyLock<Schema> = LazyLock::new(|| {
            Schema::from_canonical(
                tree::into_node(json!({"type": "object", "properties": {}})),
                true,
            )
        });
        EMPTY.clone()
    }

    fn from_canonical(root: Node, derived: bool) -> Self {
        // No provider takes a union at the root, even one of objects.
        let is_object = root.get("type").is_some_and(|kind| kind == "object")
            && !["anyOf", "oneOf", "allOf", "$ref", "enum", "const"]
                .iter()
                .any(|k| root.contains_key(*k));
        let wrapped = (!is_object).then(|| wrapper(root.clone()));
        let (rules, forms) = Default::default();
        Self(Arc::new(Inner { canonical: root.into(), wrapped, derived, rules, forms }))
    }

    /// The canonical schema: draft 2020-12, with every reference pointing into its `$defs`.
    pub fn as_value(&self) -> &Value {
        &self.0.canonical
    }

    /// The schema that a model writes to: [`Schema::as_value`], inside `{"value": …}` unless its root
    /// is a plain object.
    pub fn for_model(&self) -> &Value {
        self.0.wrapped.as_ref().unwrap_or(&self.0.canonical)
    }

    /// Whether [`Schema::for_model`] is a wrapper.
    #[doc(hidden)]
    pub fn is_wrapped(&self) -> bool {
        self.0.wrapped.is_some()
    }

    /// Reads the JSON that a model wrote for [`Schema::for_model`], validates it and unwraps it.
    ///
    /// A `null` in a field that may be absent but not null is removed, since strict mode leaves a
    /// model no other way to skip the field.
    ///
    /// # Errors
    /// What is wrong, in words that the model can act on.
    pub fn read(&self, json: &str, limits: &Limits) -> Result<Value, SchemaError> {
        within(json, limits.argument_bytes)?;
        self.validated(parse(if json.trim().is_empty() { "{}" } else { json }, limits)?)
    }

    /// Like [`Schema::read`], but takes code fences and prose around the JSON, and a missing wrapper.
    ///
    /// # Errors
    /// What is wrong, in words that the model can act on.
    #[doc(hidden)]
    pub fn read_answer(&self, text: &str, limits: &Limits) -> Result<Value, SchemaError> {
        within(text, limits.reply_bytes)?;
        if let Ok(value) = parse(text, limits) {
            return self.validated_answer(value);
        }
        let mut first_problem = None;
        for json in answer::candidates(text) {
            match parse(json, limits).and_then(|value| self.validated_answer(value)) {
                Ok(value) => return Ok(value),
                Err(problem) => first_problem.get_or_insert(problem),
            };
        }
        let has_json = text.contains(['{', '[', '`']);
        Err(first_problem
            .filter(|_| has_json)
            .unwrap_or_else(|| SchemaError("the answer holds no JSON".into())))
    }

    /// Deserializes a value that [`Schema::read`] gave.
    ///
    /// # Errors
    /// What is wrong and where, in words that the model can act on.
    #[doc(hidden)]
    pub fn deserialize<T: DeserializeOwned>(value: Value) -> Result<T, SchemaError> {
        serde_path_to_error::deserialize(value).map_err(|error| SchemaError::from_serde(&error))
    }

    fn validated(&self, mut value: Value) -> Result<Value, SchemaError> {
        let rules = self.0.rules.get_or_init(|| Rules::new(self.for_model()));
        check::check(rules, &mut value).map_err(SchemaError)?;
        Ok(if self.is_wrapped() { value[WRAPPER_FIELD].take() } else { value })
    }

    fn validated_answer(&self, value: Value) -> Result<Value, SchemaError> {
        let bare = |value| self.validated(tree::node_of(WRAPPER_FIELD, value).into());
        match value.get(WRAPPER_FIELD) {
            _ if !self.is_wrapped() => self.validated(value),
            // The type may have a field of the wrapper's name.
            Some(_) => {
                self.validated(value.clone()).or_else(|problem| bare(value).map_err(|_| problem))
            }
            None => bare(value),
        }
    }

    /// The schema in `dialect`'s strict mode, or what stands in the way, naming the field.
    pub(crate) fn strict_in(&self, dialect: Dialect) -> Result<&Rendered, &str> {
        self.rendered(dialect.strict())
    }

    pub(crate) fn plain_in(&self, dialect: Dialect) -> &Rendered {
        self.rendered(dialect.plain()).expect("only strict forms refuse a schema")
    }

    fn rendered(&self, form: Form) -> Result<&Rendered, &str> {
        let render =
            || Rendered::new(rewrite::rewrite(self.for_model(), form, self.0.derived)?, form);
        self.0.forms[form as usize].get_or_init(render).as_ref().map_err(String::as_str)
    }
}

impl fmt::Debug for Schema {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Schema({})", self.0.canonical)
    }
}

fn wrapper(mut root: Node) -> Value {
    let defs = root.shift_remove("$defs");
    root.shift_remove("title");
    let mut wrapper = json!({
        "type": "object",
        "properties": {WRAPPER_FIELD: root},
        "required": [WRAPPER_FIELD],
        "additionalProperties": false,
    });
    if let Some(defs) = defs {
        wrapper["$defs"] = defs;
    }
    wrapper
}

fn within(text: &str, limit: usize) -> Result<(), SchemaError> {
    if text.len() > limit {
        return Err(SchemaError(format!(
            "the JSON has {} bytes, over the limit of {limit}",
            text.len()
        )));
    }
    Ok(())
}

fn parse(json: &str, limits: &Limits) -> Result<Value, SchemaError> {
    let too_deep = || {
        let depth = limits.depth.min(127);
        SchemaError(format!("the JSON is nested more than {depth} levels deep (`Limits::depth`)"))
    };
    if limits.has_too_many_values(json) {
        if is_deeper_than(json, limits.depth) {
            return Err(too_deep());
        }
        return Err(SchemaError("the JSON has too many values (`Limits::reply_bytes`)".into()));
    }
    match serde_json::from_str(json) {
        Ok(value) if json.len() > limits.depth && tree::is_deeper_than(&value, limits.depth) => {
            Err(too_deep())
        }
        Ok(value) => Ok(value),
        Err(error) if error.to_string().starts_with("recursion limit") => Err(too_deep()),
        Err(error) => Err(SchemaError(format!("not valid JSON: {error}"))),
    }
}

/// Why a value does not fit a [`Schema`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SchemaError(String);

impl SchemaError {
    fn from_serde(error: &serde_path_to_error::Error<serde_json::Error>) -> Self {
        let problem = explain::cut(&error.inner().to_string(), 500);
        match error.path().iter().next() {
            Some(_) => {
                Self(format!("`{}`: {problem}", explain::cut(&error.path().to_string(), 200)))
            }
            None => Self(problem),
        }
    }
}

impl fmt::Display for SchemaError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for SchemaError {}
