use crate::fake_hub::FakeHub;
use crate::tiny::{Tiny, noise, offline_hub, write_json};
use haversack::{Budget, Context, Sessions, Shared, Usd};
use haversack_local::LocalEmbedder;
use haversack_wire::{Embedder, ErrorKind};
use serde_json::json;
use std::path::Path;

fn write_tiny_bert(folder: &Path) {
    let config = json!({
        "model_type": "bert", "hidden_act": "gelu", "num_hidden_layers": 1,
        "num_attention_heads": 2, "layer_norm_eps": 1e-12,
    });
    write_json(&folder.join("config.json"), &config);
    write_json(&folder.join("1_Pooling/config.json"), &json!({"pooling_mode_mean_tokens": true}));
    write_json(&folder.join("sentence_bert_config.json"), &json!({"max_seq_length": 6}));
    let tokenizer = json!({
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "post_processor": {"type": "BertProcessing", "cls": ["[CLS]", 1], "sep": ["[SEP]", 2]},
        "added_tokens": [{
            "id": 2, "content": "[SEP]", "special": true,
            "single_word": false, "lstrip": false, "rstrip": false, "normalized": false,
        }],
        "model": {
            "type": "WordLevel", "unk_token": "[UNK]",
            "vocab": {"[UNK]": 0, "[CLS]": 1, "[SEP]": 2, "cat": 3, "dog": 4},
        },
    });
    write_json(&folder.join("tokenizer.json"), &tokenizer);

    let table = |name| (format!("embeddings.{name}_embeddings.weight"), vec![8, 8]);
    let mut shapes = ["word", "position", "token_type"].map(table).to_vec();
    let layer = [
        "attention.self.query",
        "attention.self.key",
        "attention.self.value",
        "attention.output.dense",
        "attention.output.LayerNorm",
        "intermediate.dense",
        "output.dense",
        "output.LayerNorm",
    ];
    let layer = layer.map(|name| format!("encoder.layer.0.{name}"));
    for name in layer.into_iter().chain(["embeddings.LayerNorm".into()]) {
        let weight = if name.ends_with("Norm") { vec![8] } else { vec![8, 8] };
        shapes.extend([(format!("{name}.weight"), weight), (format!("{name}.bias"), vec![8])]);
    }
    candle_core::safetensors::save(&noise(shapes), folder.join("model.safetensors")).unwrap();
}

fn tiny_embedder(folder: &Path) -> LocalEmbedder {
    write_tiny_bert(folder);
    LocalEmbedder::from_hub(folder.to_str().unwrap(), offline_hub(folder))
}

#[tokio::test]
async fn texts_become_unit_vectors_in_order() {
    let folder = tempfile::tempdir().unwrap();
    let home = tempfile::tempdir().unwrap();
    write_tiny_bert(folder.path());
    let server = FakeHub::start(folder.path(), &[]);
    let hub = offline_hub(home.path()).offline(false).token("").endpoint(&server.url);
    let embedder = LocalEmbedder::from_hub("tests/tiny-bert", hub);
    assert_eq!(embedder.id(), "local/tests/tiny-bert");
    assert!(embedder.embed(&[]).await.unwrap().is_empty() && server.seen().is_empty());

    let texts = ["cat", "dog", "", "[SEP]", "? ? ?"];
    let vectors = embedder.embed(&texts).await.unwrap();
    for vector in &vectors {
        assert!((vector.iter().map(|x| x * x).sum::<f32>() - 1.0).abs() < 1e-5);
    }
    assert_ne!(vectors[0], vectors[1]);
    assert_eq!(vectors[3], vectors[4], "a special token stays text");

    let from_folder =
        LocalEmbedder::from_hub(folder.path().to_str().unwrap(), offline_hub(home.path()));
    assert_eq!(from_folder.embed_query("dog").await.unwrap(), vectors[1]);
}

#[tokio::test]
async fn every_part_of_a_long_text_counts() {
    let folder = tempfile::tempdir().unwrap();
    let embedder = tiny_embedder(folder.path());
    // This model reads four words at once.
    let [cats, dogs] = ["cat ", "dog "].map(|word| word.repeat(4));
    let long = [cats.repeat(50), cats.repeat(2) + &dogs, dogs + &cats.repeat(2)];
    let vectors = embedder.embed(&[&cats, &long[0], &long[1], &long[2]]).await.unwrap();
    let are_same =
        |a: usize, b: usize| vectors[a].iter().zip(&vectors[b]).all(|(x, y)| (x - y).abs() < 1e-5);
    assert_eq!([are_same(0, 1), are_same(0, 2), are_same(2, 3)], [true, false, true]);

    let longest = " ".repeat(64 * 1024);
    embedder.embed_query(&longest).await.unwrap();
    let error = embedder.embed(&["cat", &(longest + "x")]).await.unwrap_err();
    assert!(
        error.kind() == ErrorKind::ContextLength && error.message().contains("64 KiB"),
        "{error}"
    );
}

#[tokio::test]
async fn it_is_told_to_on_charge_and_needs_no_room_in_a_budget() {
    let folder = tempfile::tempdir().unwrap();
    let embedder = tiny_embedder(folder.path());
    let totals = Shared::new(Vec::new());
    let told = totals.clone();
    let ctx = Context::new(())
        .with_budget(&Budget::new(&Sessions::in_memory(), "spent", Usd::ZERO))
        .on_charge(move |charge| told.update(|all| all.push(charge.cost().total())));
    ctx.paying_for(embedder.embed_query("cat")).await.unwrap();
    assert_eq!(totals.get(), [Some(Usd::ZERO)]);
}

#[tokio::test]
async fn a_language_model_is_no_embedder() {
    let tiny = Tiny::random();
    let error = LocalEmbedder::new(tiny.name()).embed(&["cat"]).await.unwrap_err();
    assert!(error.kind() == ErrorKind::Config && error.message().contains("BERT"), "{error}");
}

#[test]
fn the_id_names_the_revision() {
    let pinned = "sentence-transformers/all-MiniLM-L6-v2@1110a243fdf4706b3f48f1d95db1a4f5529b4d41";
    assert_eq!(LocalEmbedder::default().id(), format!("local/{pinned}"));
    assert_eq!(LocalEmbedder::new(pinned).id(), LocalEmbedder::default().id());
    let other = "sentence-transformers/all-MiniLM-L6-v2@v2";
    assert_eq!(LocalEmbedder::new(other).id(), format!("local/{other}"));
}
