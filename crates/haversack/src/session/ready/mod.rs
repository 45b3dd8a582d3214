//! Tools that give a model the session's memory and artifacts. They fit any deps.
//!
//! ```
//! use haversack::ready::{list_artifacts, load_artifact, recall, remember};
//! use haversack::{Agent, tools};
//!
//! let agent: Agent =
//!     Agent::new("assistant").tools(tools![remember, recall, list_artifacts, load_artifact]);
//! ```

mod functions;

use haversack_wire::Content;

use crate::context::{Arguments, Context, Tool, ToolDefinition, ToolError};

/// Exports each tool without its function, so that a tool can gain a parameter in a later release.
macro_rules! export {
    ($($(#[$doc:meta])* $name:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug)]
        #[allow(non_camel_case_types)]
        pub struct $name {}

        impl $name {
            #[doc(hidden)]
            pub const __TOOL_NAME: &'static str = functions::$name::__TOOL_NAME;
        }

        impl<D: ?Sized + Send + Sync + 'static> Tool<D> for $name {
            fn definition(&self) -> ToolDefinition {
                Tool::<D>::definition(&functions::$name {})
            }

            async fn call(&self, ctx: Context<D>, arguments: Arguments) -> Result<Content, ToolError> {
                functions::$name {}.call(ctx, arguments).await
            }
        }
    )*};
}

export! {
    /// Lets the model add a fact to the user's memory. Without a session, the memory ends with the
    /// context, and the model is told so.
    remember;
    /// Lets the model search the user's memory.
    recall;
    /// Lets the model see the files of the session and of the user.
    list_artifacts;
    /// Lets the model read a file: UTF-8 as text, and PDF, PNG, JPEG and WebP as media.
    load_artifact;
}
