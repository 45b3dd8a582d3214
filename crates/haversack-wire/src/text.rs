//! Shared text that is escaped for JSON once, however many requests carry it.

use std::borrow::Cow;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::escape::{literal, needs_escape};

/// A `String` this short, as most calls' arguments are, is kept beside its escaped form.
const KEPT_BYTES: usize = 128;

/// The text of a message: immutable, cheap to clone, and usable as a `&str`.
///
/// A conversation sends its text again with every request and seldom reads it, so a `Str` holds the
/// form that goes on the wire. A long text that needed escapes is decoded when it is first borrowed.
#[derive(Clone)]
pub struct Str(Arc<Inner>);

enum Inner {
    /// Needs no escape, so one buffer is both the text and its JSON.
    Plain(Box<str>),
    /// `literal` includes its quotes.
    Escaped { literal: Box<str>, len: usize, decoded: OnceLock<Box<str>> },
}

impl Str {
    /// The text.
    pub fn as_str(&self) -> &str {
        match &*self.0 {
            Inner::Plain(text) => text,
            Inner::Escaped { literal, decoded, .. } => {
                decoded.get_or_init(|| decode(literal).into())
            }
        }
    }

    /// The text, without keeping a decoded copy for later.
    pub fn to_text(&self) -> Cow<'_, str> {
        match &*self.0 {
            Inner::Escaped { literal, decoded, .. } if decoded.get().is_none() => {
                Cow::Owned(decode(literal))
            }
            _ => Cow::Borrowed(self.as_str()),
        }
    }

    /// The length of the text in bytes.
    pub fn len(&self) -> usize {
        match &*self.0 {
            Inner::Plain(text) => text.len(),
            Inner::Escaped { len, .. } => *len,
        }
    }

    /// Whether there is no text.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The text as it stands between the quotes of a JSON string.
    #[inline]
    pub(crate) fn escaped(&self) -> &str {
        match &*self.0 {
            Inner::Plain(text) => text,
            Inner::Escaped { literal, .. } => &literal[1..literal.len() - 1],
        }
    }

    /// [`Str::escaped`] as a piece of a request body, without a copy.
    pub(crate) fn escaped_bytes(&self) -> Bytes {
        struct Owner(Str);
        impl AsRef<[u8]> for Owner {
            fn as_ref(&self) -> &[u8] {
                self.0.escaped().as_bytes()
            }
        }
        Bytes::from_owner(Owner(self.clone()))
    }

    fn new(text: Cow<'_, str>) -> Self {
        Self(Arc::new(if needs_escape(&text) {
            let literal = literal(&text).into();
            let len = text.len();
            let decoded = match text {
                Cow::Owned(text) if len <= KEPT_BYTES => OnceLock::from(Box::from(text)),
                _ => OnceLock::new(),
            };
            Inner::Escaped { literal, len, decoded }
        } else {
            Inner::Plain(text.into())
        }))
    }
}

fn decode(literal: &str) -> String {
    serde_json::from_str(literal).expect("the literal is valid JSON")
}

impl Default for Str {
    fn default() -> Self {
        Self::from("")
    }
}

impl From<String> for Str {
    fn from(text: String) -> Self {
        Self::new(text.into())
    }
}

impl From<&str> for Str {
    fn from(text: &str) -> Self {
        Self::new(text.into())
    }
}

impl From<&String> for Str {
    fn from(text: &String) -> Self {
        Self::new(text.into())
    }
}

impl From<Cow<'_, str>> for Str {
    fn from(text: Cow<'_, str>) -> Self {
        Self::new(text)
    }
}

impl From<&Str> for Str {
    fn from(text: &Str) -> Self {
        text.clone()
    }
}

impl Deref for Str {
    type Target = str;

    fn deref(&self) -> &str {
        self.as_str()
    }
}

impl AsRef<str> for Str {
    fn as_ref(&self) -> &str {
        self
    }
}

impl PartialEq for Str {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || self.escaped() == other.escaped()
    }
}

impl Eq for Str {}

impl Hash for Str {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.escaped().hash(state);
    }
}

impl PartialEq<str> for Str {
    fn eq(&self, other: &str) -> bool {
        self.to_text() == other
    }
}

impl PartialEq<&str> for Str {
    fn eq(&self, other: &&str) -> bool {
        self == *other
    }
}

impl PartialEq<String> for Str {
    fn eq(&self, other: &String) -> bool {
        self == other.as_str()
    }
}

impl fmt::Display for Str {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.to_text(), f)
    }
}

impl fmt::Debug for Str {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.to_text(), f)
    }
}

impl Serialize for Str {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.to_text())
    }
}

impl<'de> Deserialize<'de> for Str {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer).map(Self::from)
    }
}

impl From<Str> for String {
    fn from(text: Str) -> Self {
        text.to_text().into_owned()
    }
}
