//! Reads one statement into a tree whose names still know where they stand.

use crate::error::Fault;
use crate::lexer::{Kind, Token, is_keyword, token_at};

const MAX_TOP: u32 = 1000;

/// One name, or the parts of a dotted one. Never empty.
pub(crate) type Path<'a> = Vec<Name<'a>>;

#[derive(Clone, Copy)]
pub(crate) struct Name<'a>(Token<'a>);

impl Name<'_> {
    pub(crate) fn at(self) -> usize {
        self.0.at
    }

    pub(crate) fn written(self) -> String {
        let text = self.0.text;
        match self.0.kind {
            Kind::Quoted => text[1..text.len() - 1].replace("\"\"", "\""),
            _ => text.to_owned(),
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

pub(crate) struct Comparison<'a> {
    pub(crate) column: Column<'a>,
    pub(crate) key: Name<'a>,
}

pub(crate) struct RootClause<'a> {
    pub(crate) table: Path<'a>,
    pub(crate) alias: Name<'a>,
    pub(crate) lookup: Comparison<'a>,
}

pub(crate) struct SearchClause<'a> {
    pub(crate) table: Path<'a>,
    pub(crate) name: Name<'a>,
    pub(crate) column: Column<'a>,
    pub(crate) argument: Name<'a>,
    pub(crate) filters: Vec<Comparison<'a>>,
    pub(crate) top: u32,
    pub(crate) shared: bool,
}

pub(crate) struct Statement<'a> {
    pub(crate) name: Path<'a>,
    pub(crate) version: Option<u32>,
    pub(crate) root: Option<RootClause<'a>>,
    /// Each name with its `SESSION` key.
    pub(crate) binds: Vec<(Name<'a>, Name<'a>)>,
    pub(crate) searches: Vec<SearchClause<'a>>,
    pub(crate) slots: Vec<(Name<'a>, Column<'a>)>,
    pub(crate) evidence: bool,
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

    pub(crate) fn statement(&mut self) -> Result<Statement<'a>, Fault> {
        self.statement_start = self.next.at;
        self.expect("CREATE AGENT CONTEXT")?;
        let name = self.path("the context's name")?;
        let version = if self.eat("VERSION")? { Some(self.number(u32::MAX)?) } else { None };
        let root = if self.eat("ROOT")? { Some(self.root()?) } else { None };

        let (mut binds, mut searches) = (Vec::new(), Vec::new());
        loop {
            if self.eat("BIND")? {
                let name = self.name("the name to bind")?;
                self.expect("FROM")?;
                binds.push((name, self.session_key()?));
            } else if self.eat("SEARCH")? {
                searches.push(self.search()?);
            } else {
                break;
            }
        }
        if root.is_none() && searches.is_empty() {
            return Err(self.unexpected());
        }

        let slots = if self.eat("OUTPUT SLOTS")? { self.slots()? } else { Vec::new() };
        if slots.is_empty() && searches.is_empty() {
            return Err(self.unexpected());
        }
        let evidence = self.eat("EVIDENCE")? && self.switch()?;
        if !self.is_done() {
            self.expect(";")?;
        }
        Ok(Statement { name, version, root, binds, searches, slots, evidence })
    }

    fn root(&mut self) -> Result<RootClause<'a>, Fault> {
        let table = self.path("a table")?;
        self.expect("AS")?;
        let alias = self.name("an alias")?;
        self.expect("LOOKUP")?;
        Ok(RootClause { table, alias, lookup: self.comparison()? })
    }

    fn search(&mut self) -> Result<SearchClause<'a>, Fault> {
        let table = self.path("a table")?;
        self.expect("AS")?;
        let name = self.name("the step's name")?;
        self.expect("USING HYBRID (")?;
        let column = self.column()?;
        self.expect(")")?;
        self.expect("QUERY ARG")?;
        let argument = self.name("the argument's name")?;
        let mut filters = Vec::new();
        while self.eat("FILTER")? {
            filters.push(self.comparison()?);
        }
        self.expect("TOP")?;
        let top = self.number(MAX_TOP)?;
        Ok(SearchClause {
            table,
            name,
            column,
            argument,
            filters,
            top,
            shared: self.eat("SHARED")?,
        })
    }

    fn slots(&mut self) -> Result<Vec<(Name<'a>, Column<'a>)>, Fault> {
        let mut slots = Vec::new();
        loop {
            let name = self.name("a slot's name")?;
            self.expect("AS")?;
            slots.push((name, self.column()?));
            if !self.eat(",")? {
                return Ok(slots);
            }
        }
    }

    fn switch(&mut self) -> Result<bool, Fault> {
        if self.eat("ON")? { Ok(true) } else { self.expect("OFF").map(|()| false) }
    }

    fn comparison(&mut self) -> Result<Comparison<'a>, Fault> {
        let column = self.column()?;
        self.expect("=")?;
        Ok(Comparison { column, key: self.session_key()? })
    }

    fn session_key(&mut self) -> Result<Name<'a>, Fault> {
        self.expect("SESSION")?;
        self.name("a SESSION key")
    }

    fn column(&mut self) -> Result<Column<'a>, Fault> {
        let mut owner = self.path("a column, as in `alias.column`")?;
        let name = owner.remove(owner.len() - 1);
        if owner.is_empty() {
            let message =
                format!("expected an alias before the column, as in `alias.{}`", name.written());
            return Err(Fault::new(name.at(), message));
        }
        Ok(Column { owner, name })
    }

    fn path(&mut self, what: &'static str) -> Result<Path<'a>, Fault> {
        let mut path = vec![self.name(what)?];
        while self.next.is(".") {
            self.advance()?;
            path.push(self.name("a name after the dot")?);
        }
        Ok(path)
    }

    /// No word is reserved: `query` and `version` are fine names.
    fn name(&mut self, what: &'static str) -> Result<Name<'a>, Fault> {
        if !matches!(self.next.kind, Kind::Word | Kind::Quoted) {
            self.expected.push(what.to_owned());
            return Err(self.unexpected());
        }
        let token = self.advance()?;
        self.keyword_as_name = is_keyword(token.text).then_some((token, what));
        Ok(Name(token))
    }

    fn number(&mut self, max: u32) -> Result<u32, Fault> {
        match self.next.text.parse() {
            Ok(number) if (1..=max).contains(&number) => self.advance().map(|_| number),
            _ => {
                self.expected.push(format!("a number from 1 to {max}"));
                Err(self.unexpected())
            }
        }
    }

    /// Takes the words of `phrase` if its first one comes next.
    fn eat(&mut self, phrase: &str) -> Result<bool, Fault> {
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

    fn expect(&mut self, phrase: &str) -> Result<(), Fault> {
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

    fn unexpected(&self) -> Fault {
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
