use haversack_grammar::Parser;

use crate::{FULL, parse};

fn as_editors_save(text: &str) -> Vec<Vec<u8>> {
    let mut files = Vec::new();
    for ending in ["\n", "\r\n", "\r"] {
        let text = text.replace('\n', ending);
        files.push(text.chars().map(|c| u8::try_from(c).unwrap()).collect()); // Windows-1252
        let marked = format!("\u{FEFF}{text}");
        files.push(marked.encode_utf16().flat_map(u16::to_le_bytes).collect());
        files.push(marked.encode_utf16().flat_map(u16::to_be_bytes).collect());
        files.extend([marked.into_bytes(), text.into_bytes()]);
    }
    files
}

#[test]
fn every_encoding_and_line_ending_reads_the_same() {
    for file in as_editors_save(FULL) {
        assert_eq!(Parser::new().parse(file).unwrap(), [parse(FULL)]);
    }
}

#[test]
fn errors_point_to_the_same_place_in_every_encoding() {
    for broken in [FULL.replace("TOP 5", "TOP five"), FULL.replace("AGENT", "AGNET")] {
        let expected = Parser::new().parse(&broken).unwrap_err();
        for file in as_editors_save(&broken) {
            let error = Parser::new().parse(file).unwrap_err();
            assert_eq!((error.line(), error.column()), (expected.line(), expected.column()));
        }
    }
}

#[test]
fn pasted_spaces_and_the_marks_of_joined_files_are_layout() {
    let text = format!("\u{FEFF}-- first file\n\u{FEFF}{}\u{1A}", FULL.replace(' ', "\u{A0}"));
    assert_eq!(parse(&text), parse(FULL));
}

#[test]
fn a_legacy_code_page_in_a_name_is_refused_and_not_guessed() {
    for name in ["größe", "\"größe\""] {
        let error =
            Parser::new().parse(&as_editors_save(&FULL.replace("tickets", name))[0]).unwrap_err();
        assert!(error.message().contains("save the file as UTF-8"), "{error}");
    }
}

#[test]
fn utf_16_without_a_mark_and_utf_32_are_refused_with_how_to_save_them() {
    let text = format!("-- a comment\n{FULL}");
    let files: [Vec<u8>; 3] = [
        text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        format!("\u{FEFF}{text}").chars().flat_map(|c| u32::from(c).to_le_bytes()).collect(),
    ];
    for file in files {
        let error = Parser::new().parse(file).unwrap_err();
        assert!(error.message().contains("save the file as UTF-8"), "{error}");
    }
}
