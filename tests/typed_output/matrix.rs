//! Protocol × schema shape × mode × media × change of provider.
//!
//! Each shape is the answer and also a tool's arguments. One protocol calls the tool, and each of
//! the four is given the result and answers.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Debug;

use haversack::{
    Content, Context, ErrorKind, FnTool, Format, Media, OutputMode, Protocol, Schema, tools,
};
use haversack_testkit::replies::Wire;
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::vendor::{MODES, Turn, Vendor};

const RESULT: &str = "It has been noted.";

#[derive(Debug, PartialEq, Deserialize, JsonSchema)]
enum Genre {
    /// Ships and planets.
    Space,
    Crime,
}

#[derive(Debug, PartialEq, Deserialize, JsonSchema)]
struct Edition {
    /// What it is shelved under.
    genre: Genre,
    subtitle: Option<String>,
    #[serde(default)]
    copies: u32,
    #[schemars(range(min = 1, max = 5))]
    stars: f64,
    #[schemars(length(min = 1, max = 20), regex(pattern = r"^\d+$"))]
    isbn: String,
    tags: BTreeSet<String>,
}

#[derive(Debug, PartialEq, Deserialize, JsonSchema)]
enum Loan {
    Shelved,
    Out { days: u8 },
    Lost(String),
}

#[derive(Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(tag = "kind")]
enum Binding {
    Paper,
    Cloth { colour: String },
}

#[derive(Debug, PartialEq, Deserialize, JsonSchema)]
struct Volume {
    id: u64,
    #[serde(flatten)]
    binding: Binding,
}

#[derive(Debug, PartialEq, Deserialize, JsonSchema)]
struct Chapter {
    title: String,
    parts: Vec<Chapter>,
}

#[derive(Debug, PartialEq, Deserialize, JsonSchema)]
struct Stock {
    counts: BTreeMap<String, u32>,
}

/// Media, and the protocols that cannot take it.
fn media() -> [(Option<Media>, &'static [Protocol]); 4] {
    [
        (None, &[]),
        (Some(Media::new("image/png", b"\x89PNG\r\n\x1a\n")), &[]),
        (Some(Media::new("application/pdf", b"%PDF-1.7").with_name("a.pdf")), &[]),
        (Some(Media::new("audio/wav", b"RIFF")), &[Protocol::OpenAiResponses, Protocol::Anthropic]),
    ]
}

/// Whether Anthropic's native output can express a shape.
#[derive(Clone, Copy, PartialEq)]
enum Native {
    Everywhere,
    NotOnAnthropic,
}

async fn run<T>(written: Value, expected: T, native: Native)
where
    T: DeserializeOwned + JsonSchema + Debug + PartialEq + 'static,
{
    let json = if Schema::of::<T>().is_wrapped() { json!({"value": written}) } else { written };
    let vendors = Vec::from_iter(Wire::all().map(|wire| {
        let json = json.to_string();
        Vendor::with(wire, move |request, _| {
            let json = json.clone();
            if request.body.contains(RESULT) {
                Turn::Answer(json)
            } else {
                Turn::Call("note", json)
            }
        })
    }));

    for (row, mode) in MODES.into_iter().enumerate() {
        for (column, (media, deaf)) in media().into_iter().enumerate() {
            let is_unsupported = |vendor: &Vendor| {
                let asks = (vendor.wire.protocol, mode, native);
                deaf.contains(&asks.0)
                    || asks == (Protocol::Anthropic, OutputMode::Native, Native::NotOnAnthropic)
            };
            let with_media = |text: &str| media.iter().cloned().fold(text.into(), Content::with);
            let result = with_media(RESULT);
            let note = FnTool::new("note", "Notes it.", move |_: Context, _: T| {
                std::future::ready(Ok(result.clone()))
            });
            // Every mode and every kind of media is seen both plain and streamed.
            let is_streamed = (row + column) % 2 == 1;
            let vendors = vendors.iter().filter(|vendor| vendor.wire.stream == is_streamed);

            for from in vendors.clone() {
                let case = format!("{mode:?} {media:?} from {:?}", from.wire);
                let call =
                    from.model().call(with_media("Note this.")).tools(tools![..[note.clone()]]);
                let first = from.send(call.format_with(Format::<T>::new().mode(mode))).await;
                if is_unsupported(from) {
                    assert_eq!(first.expect_err(&case).kind(), ErrorKind::Unsupported, "{case}");
                    continue;
                }
                let first = first.expect(&case);
                let outputs = first.execute_tools().await;
                assert_eq!(outputs[0].text(), RESULT, "{case}");

                for to in vendors.clone() {
                    let case = format!("{case} to {:?}", to.wire);
                    let last = to.send(first.resume(&outputs).model(to.model())).await;
                    if is_unsupported(to) {
                        assert_eq!(last.expect_err(&case).kind(), ErrorKind::Unsupported, "{case}");
                    } else {
                        assert_eq!(last.expect(&case).parse().expect(&case), expected, "{case}");
                    }
                }
            }
        }
    }
}

macro_rules! shapes {
    ($($name:ident: $native:ident, $written:tt => $expected:expr;)*) => {$(
        #[tokio::test]
        async fn $name() {
            run(json!($written), $expected, Native::$native).await;
        }
    )*};
}

shapes! {
    a_struct_with_options_defaults_and_bounds: Everywhere,
    {"genre": "Space", "subtitle": null, "copies": null, "stars": 4.5, "isbn": "1", "tags": ["a"]}
    => Edition {
        genre: Genre::Space,
        subtitle: None,
        copies: 0,
        stars: 4.5,
        isbn: "1".into(),
        tags: ["a".into()].into(),
    };
    a_list_of_enums_with_data: Everywhere, ["Shelved", {"Out": {"days": 3}}, {"Lost": "at sea"}]
    => vec![Loan::Shelved, Loan::Out { days: 3 }, Loan::Lost("at sea".into())];
    a_plain_enum: Everywhere, "Crime" => Genre::Crime;
    a_tagged_enum: Everywhere, {"kind": "Cloth", "colour": "red"}
    => Binding::Cloth { colour: "red".into() };
    a_flattened_enum: Everywhere, {"id": 7, "kind": "Paper"}
    => Volume { id: 7, binding: Binding::Paper };
    a_number: Everywhere, 42 => 42_u8;
    a_string: Everywhere, "é \"🦀\"" => "é \"🦀\"".to_owned();
    an_optional_bool: Everywhere, null => None::<bool>;
    a_tuple: Everywhere, ["a", 1] => ("a".to_owned(), 1_i32);
    a_recursive_struct: NotOnAnthropic, {"title": "I", "parts": [{"title": "i", "parts": []}]}
    => Chapter { title: "I".into(), parts: vec![Chapter { title: "i".into(), parts: vec![] }] };
    a_map: NotOnAnthropic, {"counts": {"tea": 3}} => Stock { counts: [("tea".into(), 3)].into() };
    any_value: NotOnAnthropic, {"a": [null]} => json!({"a": [null]});
}
