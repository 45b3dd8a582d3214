//! Bodies that a server or a gateway has compressed.

use std::io::Write;

use flate2::Compression;
use flate2::write::{GzEncoder, ZlibEncoder};
use futures_util::StreamExt;
use haversack::{ErrorKind, Event};
use haversack_testkit::replies::Wire;
use haversack_testkit::server::{Answer, Ending, Server};

use crate::trial::{Trial, in_time};

const CODINGS: [&str; 3] = ["gzip", "deflate", "br"];

fn compress(coding: &str, bytes: &[u8]) -> Vec<u8> {
    let mut packed = Vec::new();
    let mut encoder: Box<dyn Write> = match coding {
        "gzip" => Box::new(GzEncoder::new(&mut packed, Compression::fast())),
        "deflate" => Box::new(ZlibEncoder::new(&mut packed, Compression::fast())),
        _ => Box::new(brotli::CompressorWriter::new(&mut packed, 4096, 1, 22)),
    };
    encoder.write_all(bytes).unwrap();
    drop(encoder);
    packed
}

pub(crate) fn compressed(coding: &str, bytes: &[u8]) -> Answer {
    Answer::new(200, compress(coding, bytes)).header("content-encoding", coding)
}

#[tokio::test]
async fn a_reply_is_read_in_each_coding_that_is_asked_for() {
    for wire in Wire::all() {
        for coding in CODINGS {
            let body = wire.text("Hello there").body();
            let server = Server::new([compressed(coding, &body).in_pieces(7)]);
            let response = wire.send(wire.model(&server).call("Hi")).await.unwrap();
            assert_eq!(response.text(), "Hello there", "{wire:?} in {coding}");
            assert!(server.requests()[0].header("accept-encoding").unwrap().contains(coding));
        }
    }
}

#[tokio::test]
async fn a_compressed_stream_is_passed_on_as_it_comes() {
    let wire = Wire { stream: true, ..Wire::CHAT };
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    write!(encoder, "data: {}\n\n", wire.pieces("Hello there", &[])[0]).unwrap();
    encoder.flush().unwrap();
    let begun = Answer::sse(encoder.get_ref().clone()).header("content-encoding", "gzip");
    let server = Server::new([begun.then(Ending::Stall)]);
    let mut stream = in_time(wire.model(&server).call("Hi").stream()).await.unwrap();
    let first = in_time(stream.next()).await.unwrap().unwrap();
    assert!(matches!(&first, Event::Text { text, .. } if text == "Hello "), "{first:?}");
}

#[tokio::test]
async fn a_compressed_error_keeps_its_words() {
    let trial = Trial::begin(Wire::CHAT, |model| model).await;
    let body = br#"{"error":{"message":"The prompt is too long."}}"#;
    trial.fails(compressed("gzip", body).status(400), ErrorKind::ContextLength, "too long").await;
    trial.recover().await;
}

#[tokio::test]
async fn a_body_that_cannot_be_decoded_is_called_compressed() {
    for wire in Wire::all() {
        let trial = Trial::begin(wire, |model| model).await;
        let plain = wire.text("Hello").body();
        let zstd =
            Answer::new(200, *b"\x28\xB5\x2F\xFD\0\0\0\0").header("content-encoding", "zstd");
        trial.fails(zstd.clone(), ErrorKind::Protocol, "compressed (`zstd`)").await;
        trial.fails(zstd.status(503), ErrorKind::Server, "compressed (`zstd`)").await;
        let undeclared = Answer::new(200, compress("gzip", &plain));
        trial.fails(undeclared, ErrorKind::Protocol, "compressed (`gzip`)").await;
        let mislabelled = Answer::new(200, plain.clone()).header("content-encoding", "gzip");
        trial.fails(mislabelled, ErrorKind::Protocol, "cannot be decompressed").await;
        for coding in CODINGS {
            for ending in [Ending::Clean, Ending::Drop] {
                let cut = compressed(coding, &plain).truncated(30).then(ending);
                trial.fails(cut, ErrorKind::CutStream, "ended before").await;
            }
        }
        trial.recover().await;
    }
}
