//! What the model is told about a tool.

use std::time::Duration;

use haversack::{Tool, ToolDefinition, tool, tools};

use crate::support::{saying, schema};

fn definition(tool: impl Tool) -> ToolDefinition {
    tool.definition()
}

#[tokio::test]
async fn doc_comments_reach_the_model() {
    /// Find a book.
    ///
    /// It looks in:
    /// - the "main" hall,
    ///   and its annex
    #[tool]
    fn find(
        /// The title,
        /// in full.
        _title: &str,
        /// How many.
        #[default(1)]
        _limit: u8,
    ) {
    }
    let script = saying("Done");
    script.model().call("Go").tools(tools![find]).await.unwrap();

    let spec = script.requests()[0].tools[0].clone();
    assert_eq!(spec.name(), "find");
    assert_eq!(
        spec.description(),
        "Find a book.\n\nIt looks in:\n- the \"main\" hall,\n  and its annex"
    );
    let properties = &spec.schema().as_value()["properties"];
    assert_eq!(properties["title"]["description"], "The title,\nin full.");
    assert_eq!(properties["limit"]["description"], "How many.");
}

#[test]
fn an_arguments_list_describes_the_parameters() {
    /// Find a book.
    ///
    /// # Arguments
    /// * `ctx` - Not for the model.
    /// * `title` - The title,
    ///   in full.
    /// - type: Its kind.
    /// * `year` - Overruled.
    ///
    /// # Errors
    /// For Rust programmers.
    ///
    /// # Limits
    /// For the model.
    #[tool]
    fn find(
        ctx: haversack::Context,
        title: &str,
        r#type: &str,
        /// When it came out.
        year: u16,
    ) -> String {
        format!("{ctx:?} {title} {type} {year}")
    }
    assert_eq!(definition(find {}).description(), "Find a book.\n\n# Limits\nFor the model.");
    let schema = schema(find {});
    let described =
        ["title", "type", "year"].map(|key| schema["properties"][key]["description"].clone());
    assert_eq!(described, ["The title, in full.", "Its kind.", "When it came out."]);
}

#[test]
fn a_parameter_of_a_named_type_keeps_its_own_description() {
    /// Of the type.
    #[derive(serde::Deserialize, schemars::JsonSchema)]
    enum Order {
        Newest,
    }
    #[tool]
    fn sort(
        /// Of the parameter.
        _order: Order,
    ) {
    }
    assert_eq!(schema(sort {})["properties"]["order"]["description"], "Of the parameter.");
}

#[test]
fn a_doc_comment_may_be_computed() {
    #[doc = concat!("Counts to ", 3, ".")]
    #[tool]
    fn count() {}
    assert_eq!(definition(count {}).description(), "Counts to 3.");
}

#[test]
fn options_set_the_definition() {
    /// Overruled.
    #[tool(
        name = "look-up",
        description = "Looks.",
        strict,
        timeout = "1.5s",
        sequential,
        idempotent
    )]
    fn all() {}
    const WAIT: Duration = Duration::from_secs(7);
    #[tool(description = format!("Waits {WAIT:?}."), strict = false, timeout = WAIT)]
    fn computed() {}
    #[tool]
    fn none() {}

    let options = |tool: &ToolDefinition| {
        (tool.spec().strict(), tool.timeout(), tool.is_sequential(), tool.is_idempotent())
    };
    let all = definition(all {});
    let computed = definition(computed {});
    let none = definition(none {});
    assert_eq!((all.name(), all.description()), ("look-up", "Looks."));
    assert_eq!(options(&all), (Some(true), Some(Duration::from_millis(1500)), true, true));
    assert_eq!(computed.description(), "Waits 7s.");
    assert_eq!(options(&computed), (Some(false), Some(WAIT), false, false));
    assert_eq!((none.name(), none.description()), ("none", ""));
    assert_eq!(options(&none), (None, None, false, false));
}
