//! Takes tokens one by one, and says what was expected when none fits.

use crate::error::Fault;
use crate::lexer::{Kind, Token, is_keyword, token_at};
use crate::tree::Literal;

/// One name, or the parts of a dotted one. Never empty.
pub(crate) type Path<'a> = Vec<Name<'a>>;

#[derive(Clone, Copy)]
pub(crate) struct Name<'a>(Token<'a>);

impl Name<'_> {
    pub(crate) fn at(self) -> usize {
        self.0.at
    }

    pub(crate) fn written(self) -> String {
        match self.0.kind {
            Kind::Quoted => self.0.unquoted(),
            _ => self.0.text.to_owned(),
        }
    }

    /// The name as SQL reads it: in lower case unless it is quoted.
    pub(crate) fn folded(self) -> String {
        match self.0.kind {
            Kind::Quoted => self.written(),
            _ => self.0.text.to_ascii_lowercase(),
        }
    }
}

pub(crate) struct Column<'a> {
    pub(crate) owner: Path<'a>,
    pub(crate) name: Name<'a>,
}

pub(crate) struct Reader<'a> {
    text: &'a str,
    next: Token<'a>,
    /// What has been tried at `next`, and so would have been accepted there.
    expected: Vec<String>,
    /// The token before `next`, if it is a keyword that was taken for a name.
    keyword_as_name: Option<(Token<'a>, &'static str)>,
    statement_start: usize,
    max_bytes: usize,
}

impl<'a> Reader<'a> {
    pub(crate) fn new(text: &'a str, max_bytes: usize) -> Result<Self, Fault> {
        let next = token_at(text, 0)?;
        Ok(Self {
            text,
            next,
            expected: Vec::new(),
            keyword_as_name: None,
            statement_start: next.at,
            max_bytes,
        })
    }

    pub(crate) fn is_done(&self) -> bool {
        self.next.kind == Kind::End
    }

    /// The limit on size counts from here.
    pub(crate) fn start_statement(&mut self) {
        self.statement_start = self.next.at;
    }

    /// One or more of `item`, with `separator` between them.
    pub(crate) fn list<T>(
        &mut self,
        separator: &str,
        mut item: impl FnMut(&mut Self) -> Result<T, Fault>,
    ) -> Result<Vec<T>, Fault> {
        let mut items = vec![item(self)?];
        while self.eat(separator)? {
            items.push(item(self)?);
        }
        Ok(items)
    }

    pub(crate) fn literal(&mut self) -> Result<Literal, Fault> {
        let token = self.next;
        let literal = match token.kind {
            Kind::Text => Literal::Text(token.unquoted()),
            Kind::Number if token.text.chars().all(|c| matches!(c, '0'..='9' | '-' | '.')) => {
                Literal::Number(token.text.to_owned())
            }
            _ if token.is("TRUE") || token.is("FALSE") => Literal::Boolean(token.is("TRUE")),
            _ if token.is("NULL") => {
                return Err(Fault::new(token.at, "write `IS NULL` or `IS NOT NULL`"));
            }
            _ => {
                self.expected.push("a literal such as `'open'`, `7` or `TRUE`".into());
                return Err(self.unexpected());
            }
        };
        self.advance().map(|_| literal)
    }

    pub(crate) fn column(&mut self) -> Result<Column<'a>, Fault> {
        let mut owner = self.path("a column, as in `alias.column`")?;
        let name = owner.remove(owner.len() - 1);
        if owner.is_empty() {
            let message =
                format!("expected an alias before the column, as in `alias.{}`", name.written());
            return Err(Fault::new(name.at(), message));
        }
        Ok(Column { owner, name })
    }

    pub(crate) fn path(&mut self, what: &'static str) -> Result<Path<'a>, Fault> {
        let mut path = vec![self.name(what)?];
        while self.next.is(".") {
            self.advance()?;
            path.push(self.name("a name after the dot")?);
        }
        Ok(path)
    }

    /// No word is reserved: `query` and `version` are fine names.
    pub(crate) fn name(&mut self, what: &'static str) -> Result<Name<'a>, Fault> {
        if !matches!(self.next.kind, Kind::Word | Kind::Quoted) {
            self.expected.push(what.to_owned());
            return Err(self.unexpected());
        }
        let token = self.advance()?;
        self.keyword_as_name = is_keyword(token.text).then_some((token, what));
        Ok(Name(token))
    }

    pub(crate) fn number(&mut self, max: u32) -> Result<u32, Fault> {
        match self.next.text.parse() {
            Ok(number) if (1..=max).contains(&number) => self.advance().map(|_| number),
            _ => {
                self.expected.push(format!("a number from 1 to {max}"));
                Err(self.unexpected())
            }
        }
    }

    /// Takes the words of `phrase` if its first one comes next.
    pub(crate) fn eat(&mut self, phrase: &str) -> Result<bool, Fault> {
        let (first, rest) = phrase.split_once(' ').unwrap_or((phrase, ""));
        if !self.next.is(first) {
            self.expected.push(format!("`{}`", phrase.replace(" (", "(")));
            return Ok(false);
        }
        self.advance()?;
        if !rest.is_empty() {
            self.expect(rest)?;
        }
        Ok(true)
    }

    pub(crate) fn expect(&mut self, phrase: &str) -> Result<(), Fault> {
        if self.eat(phrase)? { Ok(()) } else { Err(self.unexpected()) }
    }

    fn advance(&mut self) -> Result<Token<'a>, Fault> {
        let token = self.next;
        let end = token.at + token.text.len();
        if end - self.statement_start > self.max_bytes {
            let limit = self.max_bytes;
            let message = format!(
                "this statement is longer than {limit} bytes; see `Parser::max_statement_bytes`"
            );
            return Err(Fault::new(self.statement_start, message));
        }
        self.next = token_at(self.text, end)?;
        self.expected.clear();
        self.keyword_as_name = None;
        Ok(token)
    }

    pub(crate) fn unexpected(&self) -> Fault {
        let expected = match self.expected.as_slice() {
            [others @ .., last] if !others.is_empty() => format!("{} or {last}", others.join(", ")),
            only => only.concat(),
        };
        let mut message = format!("expected {expected}, found {}", self.next.describe());
        if let Some((keyword, what)) = self.keyword_as_name {
            message += &format!(" (`{}` was read as {what})", keyword.text);
        }
        // Past the final line break there is no line to show.
        Fault::new(self.next.at.min(self.text.trim_end().len()), message)
    }
}
