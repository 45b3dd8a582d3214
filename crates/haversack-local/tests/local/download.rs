use crate::fake_hub::{FakeHub, Fault};
use crate::tiny::{Family, Tiny, write_json};
use crate::{request, send};
use haversack_local::{Hub, Local, Quantization, Stage};
use haversack_wire::{ErrorKind, Result};
use std::fs;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tempfile::TempDir;

const MODEL: &str = "tests/tiny-model";

struct Scene {
    tiny: Tiny,
    server: FakeHub,
    home: TempDir,
}

impl Scene {
    fn new(faults: &[Fault]) -> Self {
        Self::serving(Tiny::scripted(&[b"ok"]), faults)
    }

    fn serving(tiny: Tiny, faults: &[Fault]) -> Self {
        let server = FakeHub::start(&tiny.folder(), faults);
        Self { tiny, server, home: tempfile::tempdir().unwrap() }
    }

    fn hub(&self) -> Hub {
        let hub = Hub::from_env().endpoint(&self.server.url).home(self.home.path());
        hub.token("").offline(false).on_progress(|_| {})
    }

    /// Asks as a new process would, with nothing loaded.
    async fn ask(&self, hub: Hub, model: &str) -> Result<()> {
        assert_eq!(send(&Local::from_hub(hub), &request(model, "Hi")).await?.message.text(), "ok");
        Ok(())
    }

    /// Waits until an unfinished download is `length` bytes long.
    async fn draft_of(&self, length: u64) -> PathBuf {
        let blobs = self.home.path().join("hub/models--tests--tiny-model/blobs");
        for _ in 0..6000 {
            let mut drafts = fs::read_dir(&blobs).into_iter().flatten().flatten();
            if let Some(draft) = drafts.find(|it| it.metadata().is_ok_and(|it| it.len() == length))
            {
                return draft.path();
            }
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        panic!("no download reached {length} bytes");
    }
}

#[tokio::test]
async fn a_model_is_fetched_once_with_progress() {
    let scene = Scene::new(&[]);
    let finished = Arc::new(Mutex::new(Vec::new()));
    let log = finished.clone();
    let hub = scene.hub().endpoint(format!(" {}/", scene.server.url)).on_progress(move |step| {
        if Some(step.done()) == step.total() {
            log.lock().unwrap().push((step.stage(), step.subject().replace(MODEL, "")));
        }
    });
    scene.ask(hub, MODEL).await.unwrap();
    let files = ["/config.json", "/tokenizer.json", "/model.safetensors"];
    let mut expected = files.map(|file| (Stage::Downloading, file.to_owned())).to_vec();
    expected.push((Stage::Quantizing, String::new()));
    assert_eq!(*finished.lock().unwrap(), expected);

    // Once it is quantised, neither the network nor the downloaded files are needed.
    let requests = scene.server.seen().len();
    fs::remove_dir_all(scene.home.path().join("hub/models--tests--tiny-model/snapshots")).unwrap();
    scene.ask(scene.hub(), MODEL).await.unwrap();
    assert_eq!(scene.server.seen().len(), requests);
}

#[tokio::test]
async fn a_granite_runs_from_its_download_wherever_its_template_is() {
    for in_settings in [false, true] {
        let scene = Scene::serving(Tiny::scripted_of(Family::Granite, &[b"ok"]), &[]);
        if in_settings {
            let file = scene.tiny.folder().join("chat_template.jinja");
            let settings = serde_json::json!({"chat_template": fs::read_to_string(&file).unwrap()});
            write_json(&scene.tiny.folder().join("tokenizer_config.json"), &settings);
            fs::remove_file(file).unwrap();
        }
        scene.ask(scene.hub(), MODEL).await.unwrap();
        assert!(!scene.home.path().join("haversack").exists());
        scene.ask(scene.hub().offline(true), MODEL).await.unwrap();

        Local::from_hub(scene.hub()).prepare(MODEL).await.unwrap();
        fs::remove_dir_all(scene.home.path().join("hub/models--tests--tiny-model/snapshots"))
            .unwrap();
        scene.ask(scene.hub().offline(true), MODEL).await.unwrap();
    }
}

#[tokio::test]
async fn a_file_of_another_precision_never_stands_in() {
    let scene = Scene::serving(Tiny::scripted_of(Family::Granite, &[b"ok"]), &[]);
    Local::from_hub(scene.hub()).quantization(Quantization::Q4).prepare(MODEL).await.unwrap();
    fs::remove_dir_all(scene.home.path().join("hub")).unwrap();
    scene.ask(scene.hub(), MODEL).await.unwrap();
    assert_eq!(scene.server.weight_offsets(), [0, 0]);
}

#[tokio::test]
async fn a_gguf_file_is_fetched_as_it_is() {
    let scene = Scene::new(&[]);
    let gguf = scene.tiny.local.prepare(&scene.tiny.name()).await.unwrap();
    fs::copy(gguf, scene.tiny.folder().join("q8.gguf")).unwrap();
    scene.ask(scene.hub(), "tests/tiny-model/q8.gguf@v2").await.unwrap();
    assert!(scene.server.seen().iter().all(|seen| seen.file == "q8.gguf"));
}

#[tokio::test]
async fn a_broken_download_goes_on_where_it_stopped() {
    let scene = Scene::new(&[Fault::CloseAfter(5000), Fault::Status(503), Fault::CloseAfter(700)]);
    scene.ask(scene.hub(), MODEL).await.unwrap();
    assert_eq!(scene.server.weight_offsets(), [0, 5000, 5000, 5700]);
}

#[tokio::test]
async fn a_server_without_ranges_starts_over() {
    let scene = Scene::new(&[Fault::CloseAfter(5000), Fault::IgnoreRange]);
    scene.ask(scene.hub(), MODEL).await.unwrap();
    assert_eq!(scene.server.weight_offsets(), [0, 5000]);
}

#[tokio::test]
async fn a_file_with_the_wrong_checksum_is_never_used() {
    let scene = Scene::new(&[Fault::FlipByte]);
    let error = scene.ask(scene.hub(), MODEL).await.unwrap_err();
    assert!(error.message().contains("checksum"), "{error}");
    scene.ask(scene.hub(), MODEL).await.unwrap();
    assert_eq!(scene.server.weight_offsets(), [0, 0]);
}

#[tokio::test]
async fn the_default_model_is_held_to_its_own_checksums() {
    let scene = Scene::new(&[]);
    let error = scene.ask(scene.hub(), "default").await.unwrap_err();
    assert!(error.message().contains("checksum"), "{error}");
}

#[tokio::test]
async fn a_dropped_download_stops_and_a_damaged_remainder_is_replaced() {
    let scene = Scene::new(&[Fault::StallAfter(5000)]);
    let draft = tokio::select! {
        result = scene.ask(scene.hub(), MODEL) => panic!("the download did not stall: {result:?}"),
        draft = scene.draft_of(5000) => draft,
    };
    fs::write(draft, [0; 5000]).unwrap();
    scene.ask(scene.hub(), MODEL).await.unwrap();
    assert_eq!(scene.server.weight_offsets(), [0, 5000, 0]);
}

/// This test runs itself as the other process, set up by the environment alone.
#[tokio::test]
async fn a_second_process_waits_and_takes_over_from_one_that_is_killed() {
    if std::env::var_os("HAVERSACK_TEST_DOWNLOADER").is_some() {
        panic!("the download did not stall: {:?}", Local::shared().prepare(MODEL).await);
    }
    let scene = Scene::new(&[Fault::StallAfter(5000)]);
    let mut first = Command::new(std::env::current_exe().unwrap())
        .arg("a_second_process_waits_and_takes_over_from_one_that_is_killed")
        .envs([("HAVERSACK_TEST_DOWNLOADER", "1"), ("HF_TOKEN", "secret\n")])
        .envs([("HF_HUB_OFFLINE", ""), ("HF_HUB_CACHE", ""), ("HF_ENDPOINT", &scene.server.url)])
        .env("HF_HOME", scene.home.path())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    scene.draft_of(5000).await;
    for seen in scene.server.seen() {
        assert_eq!(seen.authorization.as_deref(), seen.at_hub.then_some("Bearer secret"));
    }

    let waiting = Arc::new(tokio::sync::Notify::new());
    let notify = waiting.clone();
    let hub = scene.hub().on_progress(move |step| {
        if step.stage() == Stage::Waiting {
            notify.notify_one();
        }
    });
    let mut second = std::pin::pin!(scene.ask(hub, MODEL));
    let early = tokio::select! {
        result = &mut second => Some(result),
        () = waiting.notified() => None,
    };
    first.kill().unwrap();
    first.wait().unwrap();
    assert!(early.is_none(), "it did not wait: {early:?}");
    second.await.unwrap();
    assert_eq!(scene.server.weight_offsets(), [0, 5000]);
}

#[tokio::test]
async fn several_at_once_download_once() {
    let scene = Scene::new(&[]);
    let ask = || scene.ask(scene.hub(), MODEL);
    tokio::try_join!(ask(), ask(), ask(), ask()).unwrap();
    assert_eq!(scene.server.weight_offsets(), [0]);
}

#[tokio::test]
async fn failures_say_what_to_do() {
    let scene = Scene::new(&[
        Fault::Status(401),
        Fault::Status(500),
        Fault::Status(500),
        Fault::Status(500),
    ]);
    let expect = async |hub: Hub, model, kind, words| {
        let hub = hub.token("secret");
        let error = scene.ask(hub.clone(), model).await.unwrap_err();
        assert!(error.kind() == kind && error.message().contains(words), "{error:?}");
        assert!(!format!("{error:?} {hub:?}").contains("secret"));
    };
    expect(scene.hub(), MODEL, ErrorKind::Auth, "HF_TOKEN").await;
    expect(scene.hub(), MODEL, ErrorKind::Server, "try again").await;
    expect(scene.hub(), "tests/tiny-model/none.gguf", ErrorKind::NotFound, "none.gguf").await;
    expect(scene.hub().endpoint("no url"), MODEL, ErrorKind::Config, "HF_ENDPOINT").await;
    let file = scene.tiny.folder().join("config.json");
    expect(scene.hub().home(file), MODEL, ErrorKind::Config, "HF_HOME").await;
}

#[tokio::test]
async fn a_repository_cannot_name_files_outside_itself() {
    let scene = Scene::new(&[]);
    fs::remove_file(scene.tiny.folder().join("model.safetensors")).unwrap();
    let index = serde_json::json!({"weight_map": {"a": "../../outside"}});
    write_json(&scene.tiny.folder().join("model.safetensors.index.json"), &index);
    let error = scene.ask(scene.hub(), MODEL).await.unwrap_err();
    assert!(error.message().contains("not the name of a file"), "{error}");
}
