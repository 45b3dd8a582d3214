//! Files as people have them: with the wrong extension, or saved by a Windows editor.

use haversack::{Content, ErrorKind, History, Media, Message, Result};
use haversack_testkit::replies::Wire;
use haversack_testkit::server::Server;

fn file(name: &str, bytes: &[u8]) -> Result<Media> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join(name), bytes).unwrap();
    Media::from_file(folder.path().join(name))
}

fn utf16(text: &str, unit: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(unit).collect()
}

#[tokio::test]
async fn a_file_is_sent_as_what_it_is_whatever_its_extension() {
    let unknown = file("photo.png", b"<html>Not found</html>").unwrap_err();
    assert!(unknown.message().contains("photo.png"), "{unknown}");

    let content = Content::from(file("photo.jpg", b"\x89PNG\r\n").unwrap());
    for wire in Wire::all() {
        let server = Server::new([wire.text("A picture.")]);
        wire.send(wire.model(&server).call(Message::user(content.clone()))).await.unwrap();
        let body = &server.requests()[0].body;
        assert!(body.contains("image/png") && body.contains("iVBORw0K"), "{wire:?}: {body}");
    }
}

#[test]
fn text_is_read_in_any_encoding_that_has_a_mark() {
    let text = "café,1\r\n";
    let marked = "\u{feff}café,1\r\n";
    let expected = file("prices.csv", text.as_bytes()).unwrap();
    for bytes in [marked.into(), utf16(marked, u16::to_le_bytes), utf16(marked, u16::to_be_bytes)] {
        assert_eq!(file("prices.csv", &bytes).unwrap(), expected);
    }
}

#[test]
fn text_in_another_encoding_is_refused_with_advice() {
    let json = History::from(vec![Message::user("café")]).to_json();
    let legacy = json.chars().map(|c| c as u8).collect();
    for bytes in [legacy, utf16(&json, u16::to_le_bytes)] {
        for error in [History::from_json(&bytes).unwrap_err(), file("a.txt", &bytes).unwrap_err()] {
            assert!(error.message().contains("save it as UTF-8"), "{error}");
        }
    }
}

#[test]
fn a_file_that_is_of_no_use_is_refused_with_the_cause() {
    let refused: [(&str, &[u8], &str); 11] = [
        ("a.txt", b"", "it is empty"),
        ("a.pdf", b"", "it is empty"),
        ("a", b" \r\n\t", "it is empty"),
        ("a.csv", b"\xEF\xBB\xBF\r\n", "it is empty"),
        ("a.txt", b"\xFF\xFE\n\0", "it is empty"),
        ("a.pdf", b"<html>Please sign in</html>", "it holds text, and is no application/pdf"),
        ("a.docx", b"PK\x03\x04\x14\0", "save it as PDF"),
        ("a.csv", b"PK\x03\x04\x14\0", "office document"),
        ("a.xls", b"\xD0\xCF\x11\xE0", "office document"),
        ("a.tif", b"II*\0\x08\0", "TIFF"),
        ("a.eml", b"Subject: caf\xE9", "text saved as UTF-8"),
    ];
    for (name, bytes, cause) in refused {
        let error = file(name, bytes).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidInput);
        assert!(error.message().contains(name) && error.message().contains(cause), "{error}");
    }
}

#[test]
fn a_file_over_the_limit_is_refused() {
    let large = tempfile::NamedTempFile::new().unwrap();
    large.as_file().set_len((100 << 20) + 1).unwrap();
    let error = Media::from_file(large.path()).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::LimitExceeded);
    assert!(error.message().contains("100 MiB"), "{error}");
}

#[test]
fn a_pdf_may_have_bytes_before_its_mark_and_a_text_may_speak_of_one() {
    let pdf = b"\xEF\xBB\xBF\r\n%PDF-1.4\n%\xE2\xE3";
    let read = file("scan.PDF", pdf).unwrap();
    assert_eq!((read.mime_type(), read.to_bytes()), ("application/pdf", Some(pdf.to_vec())));
    assert_eq!(file("a.txt", b"It begins with %PDF-1.4.").unwrap().mime_type(), "text/plain");
    assert_eq!(file("a.heic", b"\0\0\0\x18ftypheix").unwrap().mime_type(), "image/heic");
}

#[test]
fn what_is_no_history_says_what_one_is() {
    for text in ["", "[]", "```json\n{}\n```"] {
        let error = History::from_json(text).unwrap_err();
        assert!(error.message().contains("`History::to_json`"), "{error}");
    }
}
