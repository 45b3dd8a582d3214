//! What this release stores must open whole in every later one. Once it is released, the fixtures are
//! never made anew. They were written by:
//!
//! ```sh
//! HAVERSACK_FIXTURES_OUT=$PWD/crates/haversack-sql/tests/format_2/fixtures \
//!     cargo test --workspace --test format_2 -- --ignored
//! ```

mod contexts;
mod desk;
mod files;
mod sessions;
mod writing;

use std::fs;
use std::path::{Path, PathBuf};

use haversack::{BoxFuture, Embedder, Result};
use haversack_testkit::backend::Backend;
use serde_json::Value;

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/format_2/fixtures").join(name)
}

fn json_of(name: &str) -> Value {
    serde_json::from_slice(&fs::read(fixture(name)).unwrap()).unwrap()
}

async fn copy_of(database: &str) -> Backend {
    let backend = Backend::sqlite().await;
    let path = backend.url.strip_prefix("sqlite:").unwrap();
    fs::write(path, fs::read(fixture(database)).unwrap()).unwrap();
    backend
}

/// A later release may add fields.
#[track_caller]
fn assert_has_all(now: &Value, then: &Value, path: &str) {
    match (now, then) {
        (Value::Object(_), Value::Object(then)) => {
            for (name, then) in then {
                assert_has_all(&now[name], then, &format!("{path}/{name}"));
            }
        }
        (Value::Array(now), Value::Array(then)) if now.len() == then.len() => {
            for (at, (now, then)) in now.iter().zip(then).enumerate() {
                assert_has_all(now, then, &format!("{path}/{at}"));
            }
        }
        _ => assert_eq!(now, then, "at {path}"),
    }
}

/// Counts the vowels.
struct Vowels;

impl Embedder for Vowels {
    fn id(&self) -> &str {
        "vowels"
    }

    fn embed<'a>(&'a self, texts: &'a [&'a str]) -> BoxFuture<'a, Result<Vec<Vec<f32>>>> {
        let count = |text: &str, vowel| text.matches(vowel).count() as f32;
        let counts = move |text: &&str| "aeiou".chars().map(|vowel| count(text, vowel)).collect();
        Box::pin(async move { Ok(texts.iter().map(counts).collect()) })
    }
}

#[tokio::test]
#[ignore = "writes the fixtures to HAVERSACK_FIXTURES_OUT"]
async fn write_the_fixtures() -> Result<()> {
    let out = std::env::var_os("HAVERSACK_FIXTURES_OUT").expect("set HAVERSACK_FIXTURES_OUT");
    let out = Path::new(&out);
    fs::create_dir_all(out).unwrap();
    let [sessions, contexts] = [Backend::sqlite().await, Backend::sqlite().await];
    let read = writing::sessions(&sessions.open().await).await?;
    contexts::write(&contexts).await?;
    for (backend, name) in [(sessions, "sessions.sqlite"), (contexts, "contexts.sqlite")] {
        let packed = backend.folder().join(name);
        let into = packed.display().to_string().replace('\'', "''");
        backend.execute(&format!("PRAGMA page_size = 1024; VACUUM INTO '{into}'")).await;
        fs::copy(packed, out.join(name)).unwrap();
    }
    fs::write(out.join("sessions-read.json"), format!("{read}\n")).unwrap();
    files::write(out).await
}
