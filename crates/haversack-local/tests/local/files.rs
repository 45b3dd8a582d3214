//! Models that the user brings.

use crate::tiny::{Tiny, write_json};
use crate::{request, send};
use haversack_wire::ErrorKind;
use serde_json::json;
use std::collections::HashMap;
use std::fs;

#[tokio::test]
async fn a_gguf_file_works_alone_and_stays_loaded() {
    let tiny = Tiny::scripted(&[b"ok"]);
    let elsewhere = tempfile::tempdir().unwrap();
    let file = elsewhere.path().join("my model: v1.gguf");
    fs::copy(tiny.local.prepare(&tiny.name()).await.unwrap(), &file).unwrap();
    let say = async |path: &std::path::Path| {
        send(&tiny.local, &request(path.to_str().unwrap(), "Hi")).await.unwrap().message.text()
    };
    assert_eq!(say(&file).await, "ok");
    assert_eq!(say(elsewhere.path()).await, "ok");
    write_json(&elsewhere.path().join("config.json"), &json!({}));
    assert_eq!(tiny.local.prepare(elsewhere.path().to_str().unwrap()).await.unwrap(), file);
    fs::remove_file(&file).unwrap();
    assert_eq!(say(&file).await, "ok");
}

#[tokio::test]
async fn a_folder_is_quantised_once_and_again_when_it_changes() {
    let tiny = Tiny::scripted(&[b"ok"]);
    let other = Tiny::scripted(&[b"a new", b" model"]);
    let first = tiny.local.prepare(&tiny.name()).await.unwrap();
    let made = fs::metadata(&first).unwrap().modified().unwrap();
    assert_eq!(tiny.local.prepare(&tiny.name()).await.unwrap(), first);
    assert_eq!(fs::metadata(&first).unwrap().modified().unwrap(), made);
    assert_eq!(fs::read_dir(tiny.folder()).unwrap().count(), 3);

    for file in ["tokenizer.json", "model.safetensors"] {
        fs::copy(other.folder().join(file), tiny.folder().join(file)).unwrap();
    }
    assert_eq!(send(&tiny.local, &tiny.request("Hi")).await.unwrap().message.text(), "a new model");
}

#[tokio::test]
async fn weights_may_come_in_pieces() {
    let tiny = Tiny::scripted(&[b"ok"]);
    let whole = tiny.folder().join("model.safetensors");
    let mut index = HashMap::new();
    for (name, tensor) in candle_core::safetensors::load(&whole, &candle_core::Device::Cpu).unwrap()
    {
        let file = format!("{name}.safetensors");
        let half = tensor.to_dtype(candle_core::DType::BF16).unwrap();
        half.save_safetensors(&name, tiny.folder().join(&file)).unwrap();
        index.insert(name, file);
    }
    fs::remove_file(whole).unwrap();
    write_json(&tiny.folder().join("model.safetensors.index.json"), &json!({"weight_map": index}));
    assert_eq!(send(&tiny.local, &tiny.request("Hi")).await.unwrap().message.text(), "ok");
}

#[tokio::test]
async fn what_is_no_model_gets_an_error_that_says_why() {
    let tiny = Tiny::random();
    let expect = async |name: &str, kind, words: &str| {
        let error = send(&tiny.local, &request(name, "Hi")).await.unwrap_err();
        assert!(error.kind() == kind && error.message().contains(words), "{name}: {error:?}");
        assert!(!error.message().contains('\n'), "{error}");
    };
    for name in ["", "./missing", "models/missing.gguf", "a/../b", "a/b@../c", "a/b?c"] {
        expect(name, ErrorKind::NotFound, "no file or folder").await;
    }
    expect("some/model", ErrorKind::Config, "HF_HUB_OFFLINE").await;

    let gguf = tiny.local.prepare(&tiny.name()).await.unwrap();
    let bytes = fs::read(&gguf).unwrap();
    for length in [0, 100, bytes.len() - 1000] {
        fs::write(&gguf, &bytes[..length]).unwrap();
        expect(gguf.to_str().unwrap(), ErrorKind::Config, "cannot use the model").await;
    }

    let weights = tiny.folder().join("model.safetensors");
    fs::write(&weights, &fs::read(&weights).unwrap()[..10_000]).unwrap();
    expect(&tiny.name(), ErrorKind::Config, "cut short").await;
    write_json(&tiny.folder().join("config.json"), &json!({"model_type": "gemma"}));
    expect(&tiny.name(), ErrorKind::Config, "gemma").await;
}
