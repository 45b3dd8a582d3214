//! From ECMAScript's syntax, which JSON Schema uses, to that of regex-syntax.
//!
//! What Python and Rust add (`(?i)`, `(?P<name>`, `\A`, `\Z`, `[[:alpha:]]`) is taken too, since
//! schemas are made from their programs. Lookaround becomes a group with a telling name.

/// The openings of lookaround, and the letter that begins the name of each one's group.
const LOOKAROUND: [(&str, char); 4] = [("?=", 'A'), ("?!", 'a'), ("?<=", 'B'), ("?<!", 'b')];
const SPACE: &str = r"\t-\r\p{Zs}\u2028\u2029\uFEFF";
const ANYTHING: &str = r"\x00-\x{10FFFF}";

/// What a group demands of the text around a position.
#[derive(Clone, Copy)]
pub(super) struct Lookaround {
    pub(super) is_ahead: bool,
    pub(super) must_match: bool,
}

impl Lookaround {
    pub(super) fn named(group: &str) -> Self {
        Self { is_ahead: group.starts_with(['A', 'a']), must_match: group.starts_with(['A', 'B']) }
    }
}

pub(super) fn respelt(source: &str) -> Result<String, String> {
    // Without `R`, a dot would match a carriage return.
    let mut speller = Speller { rest: source, out: "(?R)".into() };
    while let Some(c) = speller.next() {
        match c {
            '\\' => speller.escape(false)?,
            '[' => speller.class()?,
            '(' => speller.group()?,
            '{' => speller.count()?,
            '*' | '+' | '?' => speller.quantifier(c)?,
            _ => speller.out.push(c),
        }
    }
    Ok(speller.out)
}

struct Speller<'a> {
    rest: &'a str,
    out: String,
}

impl<'a> Speller<'a> {
    fn next(&mut self) -> Option<char> {
        let mut chars = self.rest.chars();
        let next = chars.next();
        self.rest = chars.as_str();
        next
    }

    fn skip(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    /// The characters that `is_inside` accepts, if `end` follows them.
    fn until(&mut self, end: &str, is_inside: fn(char) -> bool) -> Option<&'a str> {
        let after = self.rest.trim_start_matches(is_inside);
        let inside = &self.rest[..self.rest.len() - after.len()];
        self.rest = after.strip_prefix(end)?;
        Some(inside)
    }

    fn literal(&mut self, code: u32) {
        self.out.push_str(&format!(r"\x{{{code:X}}}"));
    }

    fn group(&mut self) -> Result<(), String> {
        if let Some((_, letter)) = LOOKAROUND.iter().find(|(opening, _)| self.skip(opening)) {
            self.out.push_str(&format!("(?P<{letter}{}>", self.rest.len()));
        } else if self.skip("?<") || self.skip("?P<") {
            let is_in_name = |c: char| c.is_alphanumeric() || c == '_' || c == '$';
            self.until(">", is_in_name).ok_or("a group's name is not closed")?;
            self.out.push('(');
        } else if self.skip("?") {
            self.out.push_str("(?");
        } else {
            self.out.push('(');
        }
        Ok(())
    }

    /// A brace that begins no count stands for itself.
    fn count(&mut self) -> Result<(), String> {
        let before = self.rest;
        match self.until("}", |c| c.is_ascii_digit() || c == ',') {
            Some(count) if count.contains(|c: char| c.is_ascii_digit()) => {
                self.out.push_str(&format!("{{0{count}"));
                self.quantifier('}')
            }
            _ => {
                self.rest = before;
                self.literal('{'.into());
                Ok(())
            }
        }
    }

    fn quantifier(&mut self, last: char) -> Result<(), String> {
        self.out.push(last);
        if self.rest.starts_with('+') {
            return Err("possessive quantifiers are not supported".into());
        }
        Ok(())
    }

    fn class(&mut self) -> Result<(), String> {
        let is_negated = self.skip("^");
        if self.skip("]") {
            self.out.push_str(&format!("[{}{ANYTHING}]", if is_negated { "" } else { "^" }));
            return Ok(());
        }
        self.out.push_str(if is_negated { "[^" } else { "[" });
        while !self.skip("]") {
            let is_single = !starts_with_set(self.rest);
            self.member()?;
            let end = self.rest.strip_prefix('-').filter(|end| !end.starts_with(']'));
            if let Some(end) = end {
                self.rest = end;
                self.out.push_str(if is_single && !starts_with_set(end) { "-" } else { r"\-" });
                self.member()?;
            }
        }
        self.out.push(']');
        Ok(())
    }

    fn member(&mut self) -> Result<(), String> {
        let before = self.rest;
        if self.skip("[:")
            && let Some(name) = self.until(":]", |c| c.is_ascii_lowercase())
        {
            self.out.push_str(&format!("[:{name}:]"));
            return Ok(());
        }
        self.rest = before;
        match self.next().ok_or("a class is not closed")? {
            '\\' => self.escape(true)?,
            c => self.literal(c.into()),
        }
        Ok(())
    }

    fn escape(&mut self, is_in_class: bool) -> Result<(), String> {
        let c = self.next().ok_or("it ends in a backslash")?;
        let not = if c.is_ascii_uppercase() { "^" } else { "" };
        match c {
            'd' | 'D' => self.out.push_str(&format!("[{not}0-9]")),
            'w' | 'W' => self.out.push_str(&format!("[{not}0-9A-Za-z_]")),
            's' | 'S' => self.out.push_str(&format!("[{not}{SPACE}]")),
            'b' if is_in_class => self.literal(8),
            'b' | 'B' => self.out.push_str(&format!(r"(?-u:\{c})")),
            'Z' => self.out.push_str(r"\z"),
            'p' | 'P' if self.skip("{") => {
                let name = self.until("}", |c| c != '}').ok_or("a property is not closed")?;
                self.out.push_str(&format!(r"\{c}{{{name}}}"));
            }
            'p' | 'P' => {
                let name = self.next().ok_or("a property has no name")?;
                self.out.extend(['\\', c, name]);
            }
            'u' | 'x' => {
                let code = self.code(if c == 'u' { 4 } else { 2 }).ok_or("an escape is broken")?;
                self.character(code, is_in_class);
            }
            'c' => {
                let letter = self.next().filter(char::is_ascii_alphabetic);
                self.literal(u32::from(letter.ok_or("an escape is broken")?) % 32);
            }
            '0' if !self.rest.starts_with(|c: char| c.is_ascii_digit()) => self.literal(0),
            '0'..='9' | 'k' => return Err("backreferences are not supported".into()),
            _ if c.is_ascii_alphabetic() => self.out.extend(['\\', c]),
            _ => self.literal(c.into()),
        }
        Ok(())
    }

    fn code(&mut self, digits: usize) -> Option<u32> {
        if self.skip("{") {
            return u32::from_str_radix(self.until("}", |c| c.is_ascii_hexdigit())?, 16).ok();
        }
        let (hex, rest) = self.rest.split_at_checked(digits)?;
        self.rest = rest;
        u32::from_str_radix(hex, 16).ok()
    }

    /// A character that may be written as two surrogates.
    fn character(&mut self, code: u32, is_in_class: bool) {
        let before = self.rest;
        if (0xD800..0xDC00).contains(&code)
            && self.skip(r"\u")
            && let Some(low @ 0xDC00..0xE000) = self.code(4)
        {
            return self.literal(0x10000 + ((code - 0xD800) << 10) + low - 0xDC00);
        }
        self.rest = before;
        // No text holds a lone surrogate. In a class, the unassigned code before them stands in.
        match code {
            0xD800..0xE000 if !is_in_class => self.out.push_str(&format!("[^{ANYTHING}]")),
            0xD800..0xE000 => self.literal(0xD7FF),
            _ => self.literal(code),
        }
    }
}

fn starts_with_set(members: &str) -> bool {
    let escaped = members.strip_prefix('\\');
    escaped.is_some_and(|rest| rest.starts_with(['d', 'D', 'w', 'W', 's', 'S', 'p', 'P']))
}
