//! Any bytes are statements that print and parse back, or get an error that points inside them.

#![no_main]

use haversack_grammar::{Definition, ParseError, Parser};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let parsed = Parser::new().parse(input);
    match &parsed {
        Ok(definitions) => definitions.iter().for_each(round_trips),
        Err(error) => {
            let breaks = input.iter().filter(|byte| b"\r\n".contains(byte)).count();
            assert!(error.line() <= breaks + 1 && error.column() <= input.len() + 1, "{error}");
            assert!(error.to_string().ends_with('^'));
        }
    }
    // A zero byte would make the text itself read as UTF-16.
    if let Some(text) = str::from_utf8(input).ok().filter(|text| !text.contains('\0')) {
        reads_the_same_in_utf16(text, &parsed);
    }
});

fn round_trips(definition: &Definition) {
    assert_eq!(&definition.to_string().parse::<Definition>().unwrap(), definition);
    let meaning = definition.meaning();
    assert_eq!(meaning.parse::<Definition>().unwrap().meaning(), meaning);
    let keys = definition.session_keys();
    assert!(definition.hidden_keys().iter().all(|key| keys.contains(key)));
    assert!(definition.arguments().iter().all(|argument| !keys.contains(argument)));
}

fn reads_the_same_in_utf16(text: &str, expected: &Result<Vec<Definition>, ParseError>) {
    let marked = format!("\u{FEFF}{}", text.strip_prefix('\u{FEFF}').unwrap_or(text));
    let order = if text.len().is_multiple_of(2) { u16::to_le_bytes } else { u16::to_be_bytes };
    let bytes: Vec<u8> = marked.encode_utf16().flat_map(order).collect();
    assert_eq!(&Parser::new().parse(bytes), expected);
}
