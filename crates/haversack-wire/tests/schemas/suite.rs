//! The official [JSON Schema Test Suite](https://github.com/json-schema-org/JSON-Schema-Test-Suite).
//!
//! ```text
//! HAVERSACK_SCHEMA_SUITE=tests/draft2020-12 cargo test -p haversack-wire --test schemas suite -- --ignored
//! ```

use haversack_wire::{Limits, Schema};
use serde::Deserialize;
use serde_json::{Value, json};

/// The cases that need no other file, at commit 44401e0.
const SELF_CONTAINED: usize = 1_246;

#[derive(Deserialize)]
struct Group {
    description: String,
    schema: Value,
    tests: Vec<Case>,
}

#[derive(Deserialize)]
struct Case {
    description: String,
    data: Value,
    valid: bool,
}

fn groups() -> Vec<Group> {
    let folder =
        std::env::var_os("HAVERSACK_SCHEMA_SUITE").expect("HAVERSACK_SCHEMA_SUITE names a folder");
    let paths = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let files = paths.filter(|path| path.extension().is_some_and(|extension| extension == "json"));
    // These take their keywords from a metaschema on the suite's server.
    let files = files.filter(|path| !path.ends_with("vocabulary.json"));
    files
        .flat_map(|path| {
            serde_json::from_slice::<Vec<Group>>(&std::fs::read(path).unwrap()).unwrap()
        })
        .collect()
}

#[test]
#[ignore = "needs the folder named by HAVERSACK_SCHEMA_SUITE"]
fn every_self_contained_case_is_right_and_other_schemas_are_refused() {
    let mut right = 0;
    let mut wrong = Vec::new();
    for Group { description, schema, tests } in groups() {
        let schema = match Schema::new(schema) {
            Ok(schema) => schema,
            Err(error) => {
                assert!(
                    error.message().contains("which is not in the schema"),
                    "{description}: {error}"
                );
                continue;
            }
        };
        for case in tests {
            if schema.validate(&case.data).is_ok() == case.valid {
                right += 1;
            } else {
                wrong.push(format!("{description}: {}", case.description));
            }
            let written = if schema.is_wrapped() { json!({"value": case.data}) } else { case.data };
            if let Ok(for_tool) = schema.read(&written.to_string(), &Limits::default()) {
                assert_eq!(schema.validate(&for_tool), Ok(()), "{description}: {written}");
            }
        }
    }
    assert_eq!(wrong, [""; 0]);
    assert_eq!(right, SELF_CONTAINED);
}
