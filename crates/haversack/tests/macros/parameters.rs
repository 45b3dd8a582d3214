//! What a tool may take, and what is refused before it runs.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::Path;

use haversack::{Context, Shared, ToolStatus, tool, tools};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};
use serde_json::{Value, json};

use crate::support::{failure, run_all, schema, success};

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Order {
    #[default]
    Newest,
    Oldest,
}

#[derive(Debug, Deserialize, JsonSchema)]
struct Page {
    size: u8,
    order: Option<Order>,
}

#[tokio::test]
async fn the_schema_has_each_parameter_in_order() {
    #[tool]
    fn find(title: &str, years: &[i16], exact: Option<bool>) -> String {
        format!("{title} {years:?} {exact:?}")
    }
    let schema = schema(find {});
    let properties = schema["properties"].as_object().unwrap();
    assert_eq!(properties.keys().collect::<Vec<_>>(), ["title", "years", "exact"]);
    assert_eq!(properties["title"], json!({"type": "string"}));
    assert_eq!(properties["years"]["items"]["type"], "integer");
    assert_eq!(schema["required"], json!(["title", "years"]));

    let given = json!({"title": "Dune", "years": [1965], "exact": true});
    assert_eq!(success(find {}, given).await, "Dune [1965] Some(true)");
    for left_out in
        [json!({"title": "", "years": []}), json!({"title": "", "years": [], "exact": null})]
    {
        assert_eq!(success(find {}, left_out).await, " [] None");
    }
}

#[tokio::test]
async fn borrowed_parameters_are_lent_with_their_escapes_read() {
    #[tool]
    #[allow(clippy::too_many_arguments, clippy::needless_lifetimes)]
    async fn lend<'a>(
        text: &'a str,
        page: &Page,
        words: &[&str],
        more: Vec<&str>,
        path: &Path,
        note: Option<&str>,
        bytes: Option<&[u8]>,
        order: Option<&Order>,
        either: Cow<'_, str>,
    ) -> String {
        format!(
            "{text} {} {words:?} {more:?} {path:?} {note:?} {bytes:?} {order:?} {either}",
            page.size
        )
    }
    let arguments = json!({
        "text": "a\n\"é\"", "page": {"size": 2}, "words": ["b"], "more": ["c"], "path": "d/e",
        "note": "f", "bytes": [7], "order": "oldest", "either": "g",
    });
    let expected = "a\n\"é\" 2 [\"b\"] [\"c\"] \"d/e\" Some(\"f\") Some([7]) Some(Oldest) g";
    assert_eq!(success(lend {}, arguments).await, expected);
}

#[tokio::test]
async fn any_type_with_the_traits_will_do() {
    #[derive(Deserialize, JsonSchema)]
    struct Tree {
        children: Vec<Tree>,
    }
    fn size(tree: &Tree) -> usize {
        1 + tree.children.iter().map(size).sum::<usize>()
    }
    type Maybe = Option<u8>;

    #[tool]
    fn mixed(
        tree: Tree,
        stock: BTreeMap<String, u64>,
        at: (i8, f64),
        any: Value,
        n: Maybe,
    ) -> String {
        format!("{} {stock:?} {at:?} {any} {n:?}", size(&tree))
    }
    let arguments = json!({
        "tree": {"children": [{"children": []}]}, "stock": {"a": u64::MAX}, "at": [-1, 0.5], "any": [null],
    });
    let expected = "2 {\"a\": 18446744073709551615} (-1, 0.5) [null] None";
    assert_eq!(success(mixed {}, arguments).await, expected);
}

#[tokio::test]
async fn raw_mutable_and_unused_names_reach_the_model_plain() {
    #[tool]
    fn r#match(r#type: &str, mut count: u32, _reason: &str) -> String {
        count += 1;
        format!("{type} {count}")
    }
    assert_eq!(haversack::Tool::<()>::definition(&r#match {}).name(), "match");
    assert_eq!(schema(r#match {})["required"], json!(["type", "count", "reason"]));
    let arguments = json!({"type": "novel", "count": 1, "reason": "why not"});
    assert_eq!(success(r#match {}, arguments).await, "novel 2");
}

#[tokio::test]
async fn defaults_fill_what_is_left_out() {
    const LIMIT: u32 = 10;
    #[tool]
    fn list(
        #[default(LIMIT)] limit: u32,
        #[default("en")] language: &str,
        #[default = "all"] shelf: String,
        #[default(&[1, 2])] floors: &[u8],
        #[default(Some("x"))] mark: Option<&str>,
        #[default(Order::Oldest)] order: Order,
        #[serde(default)] then: Order,
    ) -> String {
        format!("{limit} {language} {shelf} {floors:?} {mark:?} {order:?} {then:?}")
    }
    let schema = schema(list {});
    assert_eq!(schema["properties"]["limit"]["default"], 10);
    assert!(schema["required"].as_array().is_none_or(Vec::is_empty), "{schema}");

    assert_eq!(success(list {}, json!({})).await, "10 en all [1, 2] Some(\"x\") Oldest Newest");
    // In strict mode a model can leave an argument out only by writing `null`.
    let given = json!({"limit": null, "language": "fr", "floors": [], "order": "newest"});
    assert_eq!(success(list {}, given).await, "10 fr all [] Some(\"x\") Newest Newest");
}

#[tokio::test]
async fn constraints_are_in_the_schema_and_hold_before_the_tool_runs() {
    #[tool]
    fn order(
        ctx: Context<Shared<u32>>,
        #[serde(rename = "bookTitle")]
        #[schemars(length(min = 2, max = 4))]
        _title: &str,
        #[schemars(range(min = 1, max = 5))] copies: u32,
        #[schemars(regex(pattern = "^[A-Z]+$"))] _code: Option<String>,
        #[schemars(length(max = 1), inner(range(max = 9)))] _shelves: Option<&[u8]>,
    ) {
        ctx.deps.update(|ordered| *ordered += copies);
    }
    let ctx = Context::new(Shared::new(0));
    for (arguments, named) in [
        (json!({"bookTitle": "D", "copies": 1}), "bookTitle"),
        (json!({"bookTitle": "Neuromancer", "copies": 1}), "bookTitle"),
        (json!({"title": "Dune", "copies": 1}), "bookTitle"),
        (json!({"bookTitle": "Dune", "copies": 0}), "copies"),
        (json!({"bookTitle": "Dune", "copies": 6}), "copies"),
        (json!({"bookTitle": "Dune", "copies": "many"}), "copies"),
        (json!({"bookTitle": "Dune"}), "copies"),
        (json!({"bookTitle": "Dune", "copies": 1, "code": "abc"}), "code"),
        (json!({"bookTitle": "Dune", "copies": 1, "shelves": [1, 2]}), "shelves"),
        (json!({"bookTitle": "Dune", "copies": 1, "shelves": [10]}), "shelves"),
        (json!({"bookTitle": "Dune", "copies": 1, "cdoe": "A"}), "cdoe"),
    ] {
        let outputs = run_all(&ctx, tools![order], &[("order", arguments)]).await;
        assert_eq!(outputs[0].status(), ToolStatus::Failed, "{}", outputs[0]);
        assert!(outputs[0].text().contains(named), "{}", outputs[0]);
    }
    assert_eq!(ctx.deps.get(), 0);

    let valid = json!({"bookTitle": "Dune", "copies": 5, "code": "AB", "shelves": [9]});
    run_all(&ctx, tools![order], &[("order", valid)]).await;
    assert_eq!(ctx.deps.get(), 5);
}

#[tokio::test]
async fn what_only_serde_can_refuse_is_named_too() {
    fn even<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u32, D::Error> {
        let number = u32::deserialize(deserializer)?;
        if number % 2 == 0 { Ok(number) } else { Err(serde::de::Error::custom("must be even")) }
    }
    #[tool]
    fn halve(#[serde(deserialize_with = "even")] number: u32) -> u32 {
        number / 2
    }
    assert_eq!(success(halve {}, json!({"number": 4})).await, "2");
    let told = failure(halve {}, json!({"number": 3})).await;
    assert!(told.contains("number") && told.contains("must be even"), "{told}");
}

#[tokio::test]
async fn a_flattened_struct_gives_the_tool_its_fields() {
    #[tool]
    fn browse(#[serde(flatten)] page: Page, shelf: &str) -> String {
        format!("{shelf} {} {:?}", page.size, page.order)
    }
    assert_eq!(schema(browse {})["required"], json!(["size", "shelf"]));
    let arguments = json!({"size": 3, "order": "oldest", "shelf": "A"});
    assert_eq!(success(browse {}, arguments).await, "A 3 Some(Oldest)");
    assert!(failure(browse {}, json!({"size": 300, "shelf": "A"})).await.contains("size"));
}

#[tokio::test]
async fn a_flattened_map_takes_what_the_others_leave() {
    #[tool]
    fn tag(#[serde(flatten)] tags: BTreeMap<String, bool>, title: &str) -> String {
        format!("{title} {tags:?}")
    }
    assert_eq!(
        success(tag {}, json!({"title": "Dune", "read": true})).await,
        "Dune {\"read\": true}"
    );
    assert!(failure(tag {}, json!({"title": "Dune", "read": 3})).await.contains("read"));
}

#[tokio::test]
async fn a_flattened_enum_is_a_choice_of_arguments() {
    #[derive(Debug, Deserialize, JsonSchema)]
    #[serde(tag = "by", rename_all = "snake_case")]
    enum Key {
        Title { title: String },
        Year { year: u16 },
    }
    #[tool]
    fn find(#[serde(flatten)] key: Key, limit: u8) -> String {
        match key {
            Key::Title { title } => format!("{title} {limit}"),
            Key::Year { year } => format!("{year} {limit}"),
        }
    }
    // No provider takes a union at the root, so the model is asked for it inside an object.
    let arguments = json!({"value": {"by": "year", "year": 1965, "limit": 2}});
    assert_eq!(success(find {}, arguments).await, "1965 2");
}

#[tokio::test]
async fn a_tool_may_come_from_a_declarative_macro() {
    macro_rules! constant {
        ($name:ident, $told:literal, $context:ty, $type:ty) => {
            #[tool(name = $told, timeout = "1m")]
            fn $name(_: $context, value: $type) -> usize {
                value.len()
            }
        };
    }
    constant!(length, "measure", &Context, &str);
    assert_eq!(success(length {}, json!({"value": "Dune"})).await, "4");
}
