//! One canonical JSON schema for a type: rewritten for each provider, and enforced here.

mod answer;
mod canonical;
mod check;
mod compile;
mod dialect;
mod drafts;
mod effort;
mod explain;
mod flatten;
mod formats;
mod json;
mod kinds;
mod mend;
mod names;
mod nullable;
mod pattern;
mod pieces;
mod read;
mod references;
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

pub(crate) use answer::Found;
pub(crate) use dialect::Dialect;
pub use mend::Probe;
pub(crate) use pieces::thought_tag;
pub(crate) use rendered::Rendered;

use self::dialect::Form;
use self::mend::Reader;
use self::names::StandIns;
use self::rules::Rules;
use self::tree::Node;
use crate::error::{Error, ErrorKind, Result};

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
pub struct Schema {
    inner: Arc<Inner>,
    reader: Option<Reader>,
}

struct Inner {
    canonical: Value,
    wrapped: Option<Value>,
    /// Whether it came from a Rust type.
    derived: bool,
    /// Or why it cannot be enforced.
    rules: Result<Rules, String>,
    stand_ins: StandIns,
    /// With the fields' own names, and with their stand-ins.
    forms: [[OnceLock<Result<Rendered, String>>; Form::COUNT]; 2],
}

#[derive(Clone, Copy, PartialEq)]
enum Source {
    Type,
    Written,
    /// Written as `{}`.
    Blank,
}

impl Schema {
    /// The schema of `T`. It is made once, and shared by later calls.
    ///
    /// If it cannot be enforced (see [`Schema::new`]), a call that has it fails before anything is
    /// sent.
    pub fn of<T: JsonSchema + ?Sized + 'static>() -> Self {
        Self::cached(TypeId::of::<T>(), || schemars::schema_for!(T).to_value())
    }

    /// The schema of `T`, for values that will be deserialized as a `T`. Typed answers and tools have
    /// such a schema; use it for a `Tool` that you implement by hand.
    ///
    /// [`Schema::read`] then also takes what `T`'s serde attributes take, at any depth:
    ///
    /// - An `alias` of a field or a variant is replaced by the name in the schema, and then checked.
    /// - A value of another type that a `deserialize_with` reads stays as it is, if the schema says
    ///   no more than the field's type. A range or a pattern could not be checked, so there it is
    ///   refused. So is the alias of a variant below `flatten` or inside an internally tagged or
    ///   untagged enum, where serde hides which variant it is.
    /// - A `#[tool]`'s parameter that is `Serialize` has neither limit: what it has read is checked,
    ///   and replaces what was written if it would be read the same.
    ///
    /// To learn this, `T` is deserialized from variations of a value that strays from the schema.
    ///
    /// ```
    /// # use haversack_wire::{Limits, Schema};
    /// #[derive(serde::Deserialize, schemars::JsonSchema)]
    /// struct Open {
    ///     #[serde(alias = "file")]
    ///     path: String,
    /// }
    ///
    /// let read = Schema::for_reading::<Open>().read(r#"{"file": "a.txt"}"#, &Limits::default());
    /// assert_eq!(read, Ok(serde_json::json!({"path": "a.txt"})));
    /// ```
    pub fn for_reading<T: JsonSchema + DeserializeOwned + 'static>() -> Self {
        Self::of::<T>().with_reader(|probe| T::deserialize(probe).map(|_| None))
    }

    /// The same schema, for values that `reader` will read.
    #[doc(hidden)]
    #[must_use]
    pub fn with_reader(self, reader: Reader) -> Self {
        Self { reader: Some(reader), ..self }
    }

    fn cached(id: TypeId, generate: fn() -> Value) -> Self {
        static BY_TYPE: RwLock<BTreeMap<TypeId, Schema>> = RwLock::new(BTreeMap::new());
        if let Some(schema) = BY_TYPE.read().unwrap_or_else(PoisonError::into_inner).get(&id) {
            return schema.clone();
        }
        let (root, fault) = canonical::canonical(&generate());
        let schema = Self::from_canonical(root, fault, Source::Type);
        BY_TYPE.write().unwrap_or_else(PoisonError::into_inner).entry(id).or_insert(schema).clone()
    }

    /// A schema written by hand or received from elsewhere, in any draft.
    ///
    /// `{}` is taken for an object, as tool servers mean it; `true` allows any value.
    ///
    /// Every keyword of draft 2020-12 is enforced. A `pattern` is ECMAScript's, with lookaround and
    /// `\p{…}`. A value that would take far too long to check is refused.
    ///
    /// # Errors
    /// If it is not a JSON schema or cannot be enforced: it refers to something outside itself, which
    /// is never fetched, or a pattern is broken or has a backreference.
    pub fn new(schema: Value) -> Result<Self> {
        let is_blank = schema.as_object().is_some_and(Node::is_empty);
        let (root, fault) = canonical::canonical(&schema);
        let schema = Self::from_canonical(
            root,
            fault,
            if is_blank { Source::Blank } else { Source::Written },
        );
        match schema.fault() {
            None => Ok(schema),
            Some(fault) => Err(Error::new(
                ErrorKind::InvalidInput,
                format!("not a usable JSON schema: {fault}"),
            )),
        }
    }

    /// The schema of an object without fields.
    pub fn empty() -> Self {
        static EMPTY: LazyLock<Schema> = LazyLock::new(|| {
            let root = tree::into_node(json!({"type": "object", "properties": {}}));
            Schema::from_canonical(root, None, Source::Type)
        });
        EMPTY.clone()
    }

    fn from_canonical(mut root: Node, fault: Option<String>, source: Source) -> Self {
        let implies_object = source == Source::Blank
            || !root.contains_key("type") && root.contains_key("properties");
        // No provider takes a union at the root, even one of objects.
        let is_object = (implies_object || root.get("type").is_some_and(|kind| kind == "object"))
            && !["anyOf", "oneOf", "allOf", "$ref", "enum", "const"]
                .iter()
                .any(|k| root.contains_key(*k));
        let rules = fault.map_or_else(|| Rules::new(&root, implies_object, !is_object), Err);
        if implies_object {
            root.insert("type".into(), "object".into());
        }
        let inner = Inner {
            wrapped: (!is_object).then(|| wrapper(root.clone())),
            stand_ins: StandIns::new(&root),
            canonical: root.into(),
            derived: source == Source::Type,
            rules,
            forms: Default::default(),
        };
        Self { inner: Arc::new(inner), reader: None }
    }

    /// The canonical schema: draft 2020-12, with every reference pointing into its `$defs`.
    pub fn as_value(&self) -> &Value {
        &self.inner.canonical
    }

    /// The schema that a model writes to: [`Schema::as_value`], inside `{"value": …}` unless its root
    /// is a plain object.
    pub fn for_model(&self) -> &Value {
        self.inner.wrapped.as_ref().unwrap_or(&self.inner.canonical)
    }

    /// Whether [`Schema::for_model`] is a wrapper.
    pub fn is_wrapped(&self) -> bool {
        self.inner.wrapped.is_some()
    }

    /// Why it cannot be enforced. Only the schema of a type can have a fault.
    pub(crate) fn fault(&self) -> Option<&str> {
        self.inner.rules.as_ref().err().map(String::as_str)
    }

    pub(crate) fn stand_ins(&self) -> &StandIns {
        &self.inner.stand_ins
    }

    /// The schema in `dialect`'s strict mode, or what stands in the way, naming the field.
    pub(crate) fn strict_in(&self, dialect: Dialect) -> Result<&Rendered, &str> {
        self.rendered(dialect.strict(), false)
    }

    pub(crate) fn plain_in(&self, dialect: Dialect) -> &Rendered {
        self.rendered(dialect.plain(), false).expect("only strict forms refuse a schema")
    }

    /// The same for a tool, where some providers are particular about names.
    pub(crate) fn for_tool(&self, dialect: Dialect, is_strict: bool) -> Result<&Rendered, &str> {
        let form = if is_strict { dialect.strict() } else { dialect.plain() };
        self.rendered(form, dialect.restricts_names() && !self.stand_ins().is_empty())
    }

    fn rendered(&self, form: Form, renames: bool) -> Result<&Rendered, &str> {
        let render = || {
            let stand_ins = renames.then(|| self.stand_ins());
            Rendered::new(
                rewrite::rewrite(self.for_model(), form, self.inner.derived, stand_ins)?,
                form,
            )
        };
        let cell = &self.inner.forms[usize::from(renames)][form as usize];
        cell.get_or_init(render).as_ref().map_err(String::as_str)
    }
}

impl fmt::Debug for Schema {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Schema({})", self.inner.canonical)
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
