//! An escape in a JSON string, which may be split anywhere.

/// How much of an escape has been read.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Escape {
    stage: Stage,
    /// The first half of a surrogate pair.
    high: Option<u32>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Stage {
    #[default]
    Outside,
    Backslash,
    Hex {
        digits: u8,
        code: u32,
    },
}

/// How far [`Escape::read`] got.
pub(super) enum Read<'a> {
    /// To the end of the input, still inside the string.
    All,
    /// To the closing quote, which this follows.
    Closed(&'a str),
    /// To an escape that JSON does not have.
    Broken(&'a str),
}

impl Escape {
    /// Decodes the next piece of a string's inside onto `text`.
    pub(super) fn read<'a>(&mut self, mut input: &'a str, text: &mut String) -> Read<'a> {
        loop {
            if self.stage == Stage::Outside {
                let plain = memchr::memchr2(b'"', b'\\', input.as_bytes()).unwrap_or(input.len());
                text.push_str(&input[..plain]);
                input = &input[plain..];
            }
            let Some(c) = input.chars().next() else { return Read::All };
            input = &input[c.len_utf8()..];
            self.stage = match (self.stage, c) {
                (Stage::Outside, '"') => return Read::Closed(input),
                (Stage::Outside, _) => Stage::Backslash,
                (Stage::Backslash, 'u') => Stage::Hex { digits: 0, code: 0 },
                (Stage::Backslash, c) => {
                    let Some(c) = unescaped(c) else { return Read::Broken(input) };
                    text.push(c);
                    Stage::Outside
                }
                (Stage::Hex { digits, code }, c) => match c.to_digit(16) {
                    None => return Read::Broken(input),
                    Some(digit) if digits < 3 => {
                        Stage::Hex { digits: digits + 1, code: code * 16 + digit }
                    }
                    Some(digit) => {
                        text.extend(self.character(code * 16 + digit));
                        Stage::Outside
                    }
                },
            };
        }
    }

    fn character(&mut self, code: u32) -> Option<char> {
        match (self.high.take(), code) {
            (_, 0xD800..0xDC00) => {
                self.high = Some(code);
                None
            }
            (Some(high), 0xDC00..0xE000) => {
                char::from_u32(0x10000 + ((high - 0xD800) << 10) + code - 0xDC00)
            }
            _ => char::from_u32(code),
        }
    }
}

fn unescaped(c: char) -> Option<char> {
    Some(match c {
        '"' | '\\' | '/' => c,
        'b' => '\u{8}',
        'f' => '\u{c}',
        'n' => '\n',
        'r' => '\r',
        't' => '\t',
        _ => return None,
    })
}
