//! The version of a prompt: a hash of its source that ignores layout and comments.

use proc_macro2::{Delimiter, TokenStream, TokenTree};

/// Sixteen hex digits. The hash is FNV-1a, which no release of Rust can change.
pub(super) fn version(source: TokenStream) -> String {
    let mut words = Vec::new();
    flatten(source, &mut words);
    let hash = words.join(" ").bytes().fold(0xcbf2_9ce4_8422_2325_u64, |hash, byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3)
    });
    format!("{hash:016x}")
}

fn flatten(tokens: TokenStream, words: &mut Vec<String>) {
    for token in tokens {
        let TokenTree::Group(group) = token else {
            words.push(token.to_string());
            continue;
        };
        let (open, close) = match group.delimiter() {
            Delimiter::Parenthesis => ("(", ")"),
            Delimiter::Brace => ("{", "}"),
            Delimiter::Bracket => ("[", "]"),
            Delimiter::None => {
                flatten(group.stream(), words);
                continue;
            }
        };
        words.push(open.to_owned());
        flatten(group.stream(), words);
        // rustfmt adds a last comma when it breaks a line.
        words.pop_if(|last| last == ",");
        words.push(close.to_owned());
    }
}
