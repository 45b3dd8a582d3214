//! Any saved history is refused, or can be saved again, repaired, trimmed and sent. The same bytes
//! also go to the small parsers: text, media, and an error's body and `Retry-After`.
//!
//! The first line of the input picks the model and the budget, and goes on with the header.

#![no_main]

use haversack_fuzz::{MODELS, encoded, exchange, first_line};
use haversack_wire::{ErrorKind, History, Media, Message, Part, PartKind, Request, Str, Trim};
use serde_json::Value;

libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    haversack_fuzz::mutate("histories", data, size, max_size, seed)
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let ([model, budget, header @ ..], body) = first_line(input) else { return };
    let model = MODELS[usize::from(*model) % MODELS.len()];
    match History::from_json(body) {
        Ok(history) => check_history(&history, model, usize::from(*budget)),
        Err(error) => {
            assert_eq!(error.kind(), ErrorKind::InvalidInput);
            check_text_and_media(body);
            check_failure(model, 400 + u16::from(*budget) % 200, header, body);
        }
    }
});

fn check_history(history: &History, (prefix, model): (&str, &str), budget: usize) {
    assert_eq!(&History::from_json(history.to_json()).unwrap(), history);
    let repaired = history.repaired();
    repaired.validate().unwrap();
    assert_eq!(&repaired == history, history.validate().is_ok());
    for trim in [Trim::Messages(budget % 8), Trim::Tokens(budget), Trim::ToolTraffic] {
        assert!(history.trimmed(trim).len() <= history.len());
        let trimmed = repaired.trimmed(trim);
        trimmed.validate().unwrap();
        assert_eq!(trimmed.last_user_message(), repaired.last_user_message());
    }
    // An echo is the provider's own JSON and is copied, so an edited one can spoil the request.
    let has_echo = repaired.iter().flat_map(Message::parts).any(|part| part.echo().is_some());
    match encoded(prefix, &Request::new(model, repaired)) {
        Ok(body) if !has_echo => drop(serde_json::from_slice::<Value>(&body).unwrap()),
        Ok(_) => {}
        Err(error) => {
            assert!(matches!(error.kind(), ErrorKind::Unsupported | ErrorKind::InvalidInput));
        }
    }
}

fn check_text_and_media(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    let shared = Str::from(&*text);
    assert_eq!((shared.len(), shared.to_text()), (text.len(), text.clone()));
    let mut parts = vec![Part::from(PartKind::Text(shared)), Media::url(text).into()];
    if let Ok(media) = Media::from_bytes(bytes) {
        assert_eq!(media.to_bytes().unwrap(), bytes);
        parts.push(media.into());
    }
    let history = History::from(vec![Message::user(parts)]);
    assert_eq!(History::from_json(history.to_json()).unwrap(), history);
}

fn check_failure((prefix, model): (&str, &str), status: u16, header: &[u8], body: &[u8]) {
    let Ok(header) = http::HeaderValue::from_bytes(header) else { return };
    let name = if status.is_multiple_of(2) { "retry-after" } else { "retry-after-ms" };
    let head = http::Response::builder().status(status).header(name, header);
    let request = Request::new(model, vec![Message::user("Hi")].into());
    let error = exchange(prefix, &request, head, &[body]).reply.unwrap_err();
    assert_eq!(error.status(), Some(status));
    assert!(!error.message().is_empty());
}
