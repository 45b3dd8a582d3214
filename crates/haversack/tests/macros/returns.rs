//! What a tool may return, and how much of an error the model sees.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::{fmt, io};

use haversack::{BoxError, Content, Media, PartKind, ToolError, ToolOutput, tool};
use serde::Serialize;
use serde_json::{Value, json};

use crate::support::{failure, run, success};

/// A tool without parameters that returns `$value`.
macro_rules! returning {
    ($type:ty, $value:expr) => {{
        #[tool]
        fn give() -> $type {
            $value
        }
        give {}
    }};
}

#[derive(Serialize)]
struct Book {
    title: &'static str,
    year: u16,
}

const TEXT: &str = "Say \"hi\"\n";
const SECRET: &str = "postgres://admin:hunter2@db";

#[tokio::test]
async fn strings_go_out_as_they_are() {
    assert_eq!(success(returning!(String, TEXT.into()), json!({})).await, TEXT);
    assert_eq!(success(returning!(&'static str, TEXT), json!({})).await, TEXT);
    assert_eq!(success(returning!(Cow<'static, str>, TEXT.into()), json!({})).await, TEXT);
    assert_eq!(success(returning!(Option<String>, Some(TEXT.into())), json!({})).await, TEXT);
    assert_eq!(success(returning!(io::Result<String>, Ok(TEXT.into())), json!({})).await, TEXT);
}

#[tokio::test]
async fn the_rest_goes_out_as_json() {
    #[tool]
    async fn nothing() {}
    assert_eq!(success(nothing {}, json!({})).await, "null");
    let book = returning!(Book, Book { title: "Dune", year: 1965 });
    assert_eq!(success(book, json!({})).await, r#"{"title":"Dune","year":1965}"#);
    assert_eq!(success(returning!(Option<u8>, None), json!({})).await, "null");
    assert_eq!(success(returning!(Value, json!([1, "a"])), json!({})).await, r#"[1,"a"]"#);
    assert_eq!(success(returning!(impl Serialize, [true]), json!({})).await, "[true]");
}

#[tokio::test]
async fn a_result_may_borrow_from_the_arguments() {
    #[tool]
    fn words(text: &str) -> Vec<&str> {
        text.split(' ').collect()
    }
    assert_eq!(success(words {}, json!({"text": "a b"})).await, r#"["a","b"]"#);
}

#[tokio::test]
async fn a_value_that_cannot_be_json_is_a_failure() {
    let map = returning!(BTreeMap<(u8, u8), u8>, BTreeMap::from([((1, 2), 3)]));
    let output = run(map, json!({})).await;
    assert!(output.result().is_error());
    assert!(output.error().unwrap().to_string().contains("key must be a string"));
}

fn cover() -> Media {
    Media::new("image/png", b"pixels")
}

#[tokio::test]
async fn images_stay_images() {
    let images = |output: &ToolOutput| {
        let parts = output.result().content().iter();
        parts
            .filter(|part| matches!(part.kind(), PartKind::Media(image) if *image == cover()))
            .count()
    };
    let both = run(returning!(Content, Content::from("The cover:").with(cover())), json!({})).await;
    assert_eq!((both.text().as_str(), images(&both)), ("The cover:", 1));

    assert_eq!(images(&run(returning!(Media, cover()), json!({})).await), 1);
    assert_eq!(images(&run(returning!(Option<Media>, Some(cover())), json!({})).await), 1);
    assert_eq!(images(&run(returning!(Vec<Media>, vec![cover(), cover()]), json!({})).await), 2);
    assert_eq!(images(&run(returning!(anyhow::Result<Media>, Ok(cover())), json!({})).await), 1);
}

#[tokio::test]
async fn an_error_written_for_the_model_is_shown() {
    type Outcome = Result<u8, ToolError>;
    assert_eq!(failure(returning!(Outcome, Err(ToolError::new("No."))), json!({})).await, "No.");
    assert_eq!(failure(returning!(Outcome, Err("No.".into())), json!({})).await, "No.");
    assert_eq!(failure(returning!(Result<u8, String>, Err("No.".into())), json!({})).await, "No.");
    assert_eq!(failure(returning!(Result<u8, &'static str>, Err("No.")), json!({})).await, "No.");
}

#[derive(Debug, Serialize)]
struct Refused(&'static str);

impl fmt::Display for Refused {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0)
    }
}

impl std::error::Error for Refused {}

#[tokio::test]
async fn any_other_error_is_for_the_caller_alone() {
    // The whole `Result` is `Serialize`, and must still not pass for a value.
    type Serializable = Result<u8, Refused>;
    for output in [
        run(returning!(Serializable, Err(Refused(SECRET))), json!({})).await,
        run(returning!(io::Result<()>, Err(io::Error::other(SECRET))), json!({})).await,
        run(returning!(anyhow::Result<u8>, anyhow::bail!(SECRET)), json!({})).await,
        run(returning!(Result<u8, BoxError>, Err(SECRET.into())), json!({})).await,
        run(returning!(Result<u8, ToolError>, Err(Refused(SECRET).into())), json!({})).await,
        run(returning!(u8, panic!("{SECRET}")), json!({})).await,
    ] {
        assert!(output.result().is_error(), "{output:?}");
        assert!(!output.text().contains("hunter2"), "{output:?}");
        assert!(output.error().unwrap().to_string().contains(SECRET), "{output:?}");
    }
}
