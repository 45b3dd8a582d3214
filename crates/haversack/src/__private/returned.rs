//! Reads the value that a user's function returns.
//!
//! A macro cannot see through a type alias, so method lookup decides: an inherent method of
//! [`Returned`] is found before one of [`AnyReturned`]. The choice looks at the type's shape alone,
//! and the bounds come after. Otherwise a `Result` with an unfit error would pass as a plain value,
//! and its `Err` would go to the model as a success.

use std::convert::Infallible;

use haversack_wire::{BoxError, Content, Error, Media, Part, Str};
use schemars::JsonSchema;
use serde::Serialize;

use crate::call::prompt_error;
use crate::context::ToolError;
use crate::input::Input;
use crate::tool::{Later, tool_content};

/// What `Tool::call` gives.
pub type ToolReturn = Result<Content, ToolError>;

/// The value that a function returned.
#[derive(Debug)]
pub struct Returned<T>(pub T);

/// The methods of a [`Returned`] whose type has no special meaning.
pub trait AnyReturned<T> {
    /// The value as a result.
    fn split(self) -> Result<T, Infallible>;

    /// The value as a tool's result.
    ///
    /// # Errors
    /// If it cannot be JSON.
    fn content(self) -> ToolReturn
    where
        T: ToolValue;
}

impl<T> AnyReturned<T> for Returned<T> {
    fn split(self) -> Result<T, Infallible> {
        Ok(self.0)
    }

    fn content(self) -> ToolReturn
    where
        T: ToolValue,
    {
        tool_content(&self.0)
    }
}

impl<T, E> Returned<Result<T, E>> {
    /// The result.
    ///
    /// # Errors
    /// The function's own.
    pub fn split(self) -> Result<T, E> {
        self.0
    }
}

impl<T: Serialize + JsonSchema + 'static> Returned<Later<T>> {
    /// The result, or what makes the call wait for it.
    pub fn content(self) -> ToolReturn {
        self.0.into_result()
    }
}

macro_rules! content_of {
    ($($($type:ty),* => |$value:ident| $content:expr;)*) => {$($(
        impl Returned<$type> {
            /// The value as a tool's result.
            pub fn content(self) -> ToolReturn {
                let $value = self.0;
                $content
            }
        }
    )*)*};
}

content_of! {
    String, &str, Str, Media, Part, Vec<Part> => |value| Ok(value.into());
    Content => |content| Ok(content);
    Vec<Media> => |media| Ok(media.into_iter().collect());
    Option<Content>, Option<Media> =>
        |value| value.map_or_else(|| tool_content(&()), |value| Returned(value).content());
}

/// Declares a trait that only gives a bound a better error message.
macro_rules! bound {
    ($name:ident: [$($bound:tt)*], $message:literal, $note:literal) => {
        #[diagnostic::on_unimplemented(message = $message, label = "in this return type", note = $note)]
        pub trait $name: $($bound)* {}

        #[diagnostic::do_not_recommend]
        impl<T: $($bound)*> $name for T {}
    };
}

bound!(
    ToolValue: [Serialize],
    "a tool cannot return `{Self}`: it does not implement `Serialize`",
    "return `()`, a `Serialize` value, `Content` or `Media`, or a `Result` of one of those"
);
bound!(
    ToolFailure: [Into<ToolError>],
    "a tool cannot fail with `{Self}`: it is neither a string nor an `Error + Send + Sync`",
    "the model is shown a string or a `ToolError::new(…)`; any other error converts to `ToolError` with `?`, and is hidden"
);
bound!(
    PromptValue: [Into<Input>],
    "a prompt cannot return `{Self}`",
    "return text, `Content`, a `Message`, a `Vec<Message>` or a `History`, or a `Result` of one of those"
);
bound!(
    InstructionsValue: [Into<Str>],
    "an agent's function cannot return `{Self}`: its instructions are text",
    "return a `String` or a `&str`, or a `Result` of one"
);
bound!(
    PromptFailure: [Into<BoxError>],
    "a prompt cannot fail with `{Self}`: it is neither a string nor an `Error + Send + Sync`",
    "`haversack::BoxError` takes any of those with `?`"
);

/// A tool's value, ready for `content()`.
///
/// # Errors
/// The tool's own.
pub fn tool_value<T, E: ToolFailure>(result: Result<T, E>) -> Result<Returned<T>, ToolError> {
    result.map(Returned).map_err(Into::into)
}

/// A prompt's messages.
///
/// # Errors
/// The prompt's own.
pub fn input<T: PromptValue, E: PromptFailure>(result: Result<T, E>) -> Result<Input, Error> {
    result.map(Into::into).map_err(|error| prompt_error("the prompt failed", error.into()))
}

/// An agent's instructions.
///
/// # Errors
/// The function's own.
pub fn instructions<T: InstructionsValue, E: PromptFailure>(
    result: Result<T, E>,
) -> Result<Str, Error> {
    let failed = |error: E| prompt_error("the agent's instructions failed", error.into());
    result.map(Into::into).map_err(failed)
}
