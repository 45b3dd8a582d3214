//! What a type takes by its serde attributes.

#![expect(dead_code, reason = "the types are only read into")]

use std::collections::BTreeMap;

use haversack_wire::Schema;
use schemars::JsonSchema;
use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer};
use serde_json::{Value, json};

fn read<T: JsonSchema + DeserializeOwned + 'static>(value: Value) -> Result<Value, String> {
    let schema = Schema::for_reading::<T>();
    let read =
        crate::read(&schema, &if schema.is_wrapped() { json!({"value": value}) } else { value })?;
    Schema::deserialize::<T>(read.clone()).map(|_| read).map_err(|error| error.to_string())
}

/// Reads seconds, or minutes as in "2m".
fn seconds<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u64, D::Error> {
    let value = Value::deserialize(deserializer)?;
    let minutes = value.as_str().and_then(|text| text.strip_suffix('m')?.parse::<u64>().ok());
    value
        .as_u64()
        .or(minutes.map(|minutes| minutes * 60))
        .ok_or_else(|| Error::custom("no duration"))
}

fn hex<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u8, D::Error> {
    u8::from_str_radix(&String::deserialize(deserializer)?, 16).map_err(Error::custom)
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Unit {
    #[serde(alias = "C")]
    Celsius,
    #[serde(alias = "F")]
    Fahrenheit,
    #[schemars(skip)]
    Secret,
}

#[derive(Deserialize, JsonSchema)]
struct Job {
    #[serde(alias = "file", alias = "file_path")]
    #[schemars(regex(pattern = r"^[\w.]+$"))]
    path: String,
    note: Option<String>,
    #[serde(alias = "max")]
    #[schemars(range(max = 50))]
    limit: Option<u32>,
    unit: Option<Unit>,
    #[serde(default, deserialize_with = "seconds", alias = "delay")]
    after: u64,
    #[serde(default, deserialize_with = "seconds")]
    #[schemars(range(max = 60))]
    timeout: u64,
    #[serde(default, deserialize_with = "hex")]
    mask: u8,
}

#[derive(Deserialize, JsonSchema)]
enum Step {
    #[serde(alias = "exec")]
    Run(Job),
    Test(Job),
    #[schemars(skip)]
    Hidden(Job),
}

#[derive(Deserialize, JsonSchema)]
#[serde(tag = "do")]
enum Tagged {
    Stop,
    #[serde(alias = "exec")]
    Run(Job),
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged)]
enum Untagged {
    Count(u8),
    Run(Job),
}

#[derive(Deserialize, JsonSchema)]
struct Flattened {
    #[serde(flatten)]
    job: Job,
}

/// What a job is read as, wherever it stands.
#[track_caller]
fn job(written: Value) -> Option<Value> {
    let alone = read::<Job>(written.clone()).ok();
    let part = |read: Result<Value, String>, place| read.ok()?.pointer(place).cloned();
    let lists = json!({"7": [{"path": "a"}, written]});
    assert_eq!(part(read::<BTreeMap<u8, Vec<Job>>>(lists), "/7/1"), alone);
    assert_eq!(part(read::<(u8, Option<Job>)>(json!(["1", written])), "/1"), alone);
    assert_eq!(part(read::<Step>(json!({"exec": written})), "/Run"), alone);
    if written.get("unit").is_none() {
        assert_eq!(read::<Flattened>(written.clone()).ok(), alone);
        assert_eq!(read::<Untagged>(written.clone()).ok(), alone);
        let tagged = |mut job: Value, tag: &str| {
            job["do"] = tag.into();
            job
        };
        assert_eq!(
            read::<Tagged>(tagged(written, "exec")).ok(),
            alone.clone().map(|job| tagged(job, "Run"))
        );
    }
    alone
}

#[test]
fn an_alias_becomes_the_name_in_the_schema() {
    assert_eq!(job(json!({"file_path": "a.txt"})), Some(json!({"path": "a.txt"})));
    assert_eq!(job(json!({"max": "5", "path": "a"})), Some(json!({"limit": 5, "path": "a"})));
    assert_eq!(
        job(json!({"max": 5, "file": "a", "x": "y"})),
        Some(json!({"limit": 5, "path": "a", "x": "y"}))
    );
    assert_eq!(
        job(json!({"path": "a", "unit": "F"})),
        Some(json!({"path": "a", "unit": "fahrenheit"}))
    );
}

#[test]
fn an_alias_is_no_way_around_a_constraint() {
    assert_eq!(job(json!({"file": "../a"})), None);
    assert_eq!(job(json!({"path": "a", "max": 51})), None);
    assert_eq!(job(json!({"path": "a", "file": "b"})), None);
    assert_eq!(
        read::<Job>(json!({"path": "a", "max": 51})),
        Err("`limit` must be at most 50, not 51".into())
    );
}

#[test]
fn what_a_function_of_the_users_reads_is_left_to_it() {
    assert_eq!(job(json!({"path": "a", "after": "2m"})), Some(json!({"path": "a", "after": "2m"})));
    assert_eq!(job(json!({"delay": "2m", "path": "a"})), Some(json!({"path": "a", "after": "2m"})));
    assert_eq!(job(json!({"path": "a", "after": "120"})), Some(json!({"path": "a", "after": 120})));
    assert_eq!(job(json!({"path": "a", "mask": "10"})), Some(json!({"path": "a", "mask": "10"})));
    let soon = read::<Job>(json!({"path": "a", "after": "soon"}));
    assert_eq!(soon, Err(r#"`after` must be an integer, not "soon""#.into()));
}

#[test]
fn what_the_schema_forbids_is_refused_though_serde_would_take_it() {
    #[derive(Deserialize, JsonSchema)]
    struct Lax {
        #[schemars(with = "u32")]
        number: Value,
        #[schemars(email)]
        to: Option<String>,
        job: Option<Job>,
    }
    assert_eq!(job(json!({"path": "a", "timeout": "2m"})), None);
    assert_eq!(job(json!({"path": "a", "unit": "secret"})), None);
    read::<Step>(json!({"Hidden": {"path": "a"}})).unwrap_err();
    read::<Lax>(json!({"number": "many"})).unwrap_err();
    read::<Lax>(json!({"number": 1, "to": "nobody"})).unwrap_err();
    read::<Lax>(json!({"number": 1, "job": ["../a", null, null, null]})).unwrap_err();
}

#[test]
fn a_long_list_of_aliases_is_read_whole() {
    let written = vec![json!({"file": "a", "unit": "C", "after": "1m", "x": 1}); 2_000];
    let meant = vec![json!({"path": "a", "unit": "celsius", "after": "1m", "x": 1}); 2_000];
    assert_eq!(read::<Vec<Job>>(written.into()), Ok(meant.into()));
}
