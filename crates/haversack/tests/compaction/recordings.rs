//! A replay compacts where the recorded run did, and nowhere else.

use std::path::PathBuf;

use haversack::serde_json::{self, Value};
use haversack::testing::{Recording, ScriptedModel};
use haversack::{Compaction, Context, Model};

use crate::reader::*;

fn path(name: &str) -> PathBuf {
    std::env::temp_dir().join(format!("compaction-{name}-{}.json", std::process::id()))
}

async fn steps_of(model: Model, compaction: Compaction) -> u32 {
    pilot(model).compaction(compaction).run(&Context::new(()), TASK).await.unwrap().steps()
}

/// Changes each exchange of the file, replays it, and gives the number of steps.
async fn replayed(path: PathBuf, change: impl Fn(&mut Value), compaction: Compaction) -> u32 {
    let mut file: Value = serde_json::from_slice(&std::fs::read(&path).unwrap()).unwrap();
    file["exchanges"].as_array_mut().unwrap().iter_mut().for_each(change);
    std::fs::write(&path, file.to_string()).unwrap();
    let recording = Recording::replay(&path).unwrap();
    std::fs::remove_file(path).unwrap();
    let steps = steps_of(recording.model(ScriptedModel::new()), compaction).await;
    assert_eq!(recording.remaining(), 0);
    steps
}

#[tokio::test]
async fn a_refusal_for_length_is_replayed() {
    let path = path("refused");
    steps_of(Recording::record(&path).model(reading(70)), Compaction::new()).await;
    assert_eq!(replayed(path, |_| {}, Compaction::new()).await, 71);
}

#[tokio::test]
async fn a_recording_from_before_compaction_replays_with_its_large_results() {
    let path = path("whole");
    steps_of(Recording::record(&path).model(reading(4)), Compaction::off()).await;
    let as_released = |exchange: &mut Value| {
        exchange.as_object_mut().unwrap().remove("window").unwrap();
    };
    assert_eq!(replayed(path, as_released, Compaction::new().offload_over(500)).await, 5);
}

#[tokio::test]
async fn a_replay_takes_the_window_from_the_recording() {
    let path = path("window");
    let model = Recording::record(&path).model(reading(20)).context_window(WINDOW);
    steps_of(model, Compaction::new()).await;
    // As if the provider had known it, which in a replay it does not.
    let known = |exchange: &mut Value| exchange["window"] = WINDOW.into();
    assert_eq!(replayed(path, known, Compaction::new()).await, 21);
}
