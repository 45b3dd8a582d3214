//! Reads one statement into a tree whose names still know where they stand.

use crate::error::Fault;
use crate::reader::{Column, Name, Path, Reader};
use crate::tree::Test;

const MAX_TOP: u32 = 1000;

/// The two sides of an equality in an `ON`, in the order written.
pub(crate) type Equality<'a> = [Column<'a>; 2];

pub(crate) struct SourceClause<'a> {
    pub(crate) table: Path<'a>,
    pub(crate) alias: Name<'a>,
    pub(crate) joins: Vec<JoinClause<'a>>,
    pub(crate) filters: Vec<(Column<'a>, Test)>,
}

pub(crate) struct JoinClause<'a> {
    pub(crate) table: Path<'a>,
    pub(crate) alias: Name<'a>,
    pub(crate) is_optional: bool,
    pub(crate) on: Vec<Equality<'a>>,
}

pub(crate) struct RootClause<'a> {
    pub(crate) source: SourceClause<'a>,
    /// Each column with its `SESSION` key.
    pub(crate) lookup: Vec<(Column<'a>, Name<'a>)>,
}

pub(crate) struct RowsClause<'a> {
    pub(crate) source: SourceClause<'a>,
    pub(crate) on: Vec<Equality<'a>>,
    /// Each column, and whether it is `DESC`.
    pub(crate) order: Vec<(Column<'a>, bool)>,
    pub(crate) top: u32,
}

pub(crate) struct SearchClause<'a> {
    pub(crate) source: SourceClause<'a>,
    pub(crate) column: Column<'a>,
    pub(crate) argument: Name<'a>,
    pub(crate) top: u32,
    pub(crate) shared: bool,
}

pub(crate) enum MappingClause<'a> {
    Column { bind: Name<'a>, column: Column<'a> },
    Through { bind: Name<'a>, alias: Name<'a>, parent: Name<'a> },
    Waiver { bind: Name<'a>, aliases: Vec<Name<'a>> },
}

#[derive(Default)]
pub(crate) struct Statement<'a> {
    pub(crate) name: Path<'a>,
    pub(crate) version: Option<u32>,
    pub(crate) root: Option<RootClause<'a>>,
    /// Each name with its `SESSION` key.
    pub(crate) binds: Vec<(Name<'a>, Name<'a>)>,
    pub(crate) rows: Vec<RowsClause<'a>>,
    pub(crate) searches: Vec<SearchClause<'a>>,
    pub(crate) mappings: Vec<MappingClause<'a>>,
    pub(crate) slots: Vec<(Name<'a>, Column<'a>)>,
    pub(crate) evidence: bool,
}

impl<'a> Reader<'a> {
    pub(crate) fn statement(&mut self) -> Result<Statement<'a>, Fault> {
        self.start_statement();
        self.expect("CREATE AGENT CONTEXT")?;
        let mut statement = Statement {
            name: self.path("the context's name")?,
            version: if self.eat("VERSION")? { Some(self.number(u32::MAX)?) } else { None },
            root: if self.eat("ROOT")? { Some(self.root()?) } else { None },
            ..Statement::default()
        };
        while self.clause(&mut statement)? {}
        if statement.root.is_none() && statement.searches.is_empty() {
            return Err(self.unexpected());
        }

        if self.eat("OUTPUT SLOTS")? {
            statement.slots = self.list(",", Self::slot)?;
        } else if statement.searches.is_empty() {
            return Err(self.unexpected());
        }
        statement.evidence = self.eat("EVIDENCE")? && self.switch()?;
        if !self.is_done() {
            self.expect(";")?;
        }
        Ok(statement)
    }

    /// A text of nothing but `MAP` and `WAIVE` clauses.
    pub(crate) fn mappings(&mut self) -> Result<Vec<MappingClause<'a>>, Fault> {
        let mut clauses = Vec::new();
        while !self.is_done() {
            clauses.push(self.mapping()?.ok_or_else(|| self.unexpected())?);
        }
        Ok(clauses)
    }

    /// Reads one of the clauses that may come in any order, if one is next.
    fn clause(&mut self, statement: &mut Statement<'a>) -> Result<bool, Fault> {
        // Until another table is read, a JOIN or a FILTER can only be meant for the ROOT.
        if let Some(root) = &mut statement.root
            && statement.rows.is_empty()
            && statement.searches.is_empty()
        {
            self.joins_and_filters(&mut root.source)?;
        }
        if self.eat("BIND")? {
            let name = self.name("the name to bind")?;
            self.expect("FROM")?;
            statement.binds.push((name, self.session_key()?));
        } else if statement.root.is_some() && self.eat("ROWS")? {
            statement.rows.push(self.rows()?);
        } else if self.eat("SEARCH")? {
            statement.searches.push(self.search()?);
        } else if let Some(mapping) = self.mapping()? {
            statement.mappings.push(mapping);
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    fn root(&mut self) -> Result<RootClause<'a>, Fault> {
        let source = self.source("an alias")?;
        self.expect("LOOKUP")?;
        let lookup = self.list("AND", |reader| {
            let column = reader.column()?;
            reader.expect("=")?;
            Ok((column, reader.session_key()?))
        })?;
        Ok(RootClause { source, lookup })
    }

    fn rows(&mut self) -> Result<RowsClause<'a>, Fault> {
        let mut source = self.source("a name for the rows")?;
        let on = self.on()?;
        self.joins_and_filters(&mut source)?;
        let order = if self.eat("ORDER BY")? { self.list(",", Self::order)? } else { Vec::new() };
        Ok(RowsClause { source, on, order, top: self.top()? })
    }

    fn search(&mut self) -> Result<SearchClause<'a>, Fault> {
        let mut source = self.source("the step's name")?;
        self.expect("USING HYBRID (")?;
        let column = self.column()?;
        self.expect(")")?;
        self.expect("QUERY ARG")?;
        let argument = self.name("the argument's name")?;
        self.joins_and_filters(&mut source)?;
        Ok(SearchClause { source, column, argument, top: self.top()?, shared: self.eat("SHARED")? })
    }

    fn source(&mut self, alias: &'static str) -> Result<SourceClause<'a>, Fault> {
        let table = self.path("a table")?;
        self.expect("AS")?;
        Ok(SourceClause { table, alias: self.name(alias)?, joins: Vec::new(), filters: Vec::new() })
    }

    fn joins_and_filters(&mut self, source: &mut SourceClause<'a>) -> Result<(), Fault> {
        loop {
            if self.eat("FILTER")? {
                source.filters.push((self.column()?, self.test()?));
            } else if self.eat("JOIN")? {
                source.joins.push(self.join()?);
            } else if self.eat("LEFT JOIN")? {
                source.joins.push(JoinClause { is_optional: true, ..self.join()? });
            } else {
                return Ok(());
            }
        }
    }

    fn join(&mut self) -> Result<JoinClause<'a>, Fault> {
        let SourceClause { table, alias, .. } = self.source("an alias")?;
        Ok(JoinClause { table, alias, is_optional: false, on: self.on()? })
    }

    fn on(&mut self) -> Result<Vec<Equality<'a>>, Fault> {
        self.expect("ON")?;
        self.list("AND", |reader| {
            let left = reader.column()?;
            reader.expect("=")?;
            Ok([left, reader.column()?])
        })
    }

    fn test(&mut self) -> Result<Test, Fault> {
        for sign in ["=", "<>", "!=", "<", "<=", ">", ">="] {
            if !self.eat(sign)? {
                continue;
            }
            if sign == "=" && self.eat("SESSION")? {
                return Ok(Test::Session(self.name("a SESSION key")?.written()));
            }
            return Ok(Test::Compare(if sign == "!=" { "<>" } else { sign }, self.literal()?));
        }
        if self.eat("IN (")? {
            let literals = self.list(",", Self::literal)?;
            return self.expect(")").map(|()| Test::In(literals));
        }
        self.expect("IS")?;
        let test = if self.eat("NOT")? { Test::NotNull } else { Test::Null };
        self.expect("NULL").map(|()| test)
    }

    fn mapping(&mut self) -> Result<Option<MappingClause<'a>>, Fault> {
        if self.eat("MAP")? {
            let bind = self.name("the name of a BIND")?;
            if self.eat("TO")? {
                return Ok(Some(MappingClause::Column { bind, column: self.column()? }));
            }
            self.expect("FOR")?;
            let alias = self.name("an alias")?;
            self.expect("THROUGH")?;
            Ok(Some(MappingClause::Through { bind, alias, parent: self.name("an alias")? }))
        } else if self.eat("WAIVE")? {
            let bind = self.name("the name of a BIND")?;
            self.expect("FOR")?;
            let aliases = self.list(",", |reader| reader.name("an alias"))?;
            Ok(Some(MappingClause::Waiver { bind, aliases }))
        } else {
            Ok(None)
        }
    }

    fn order(&mut self) -> Result<(Column<'a>, bool), Fault> {
        Ok((self.column()?, !self.eat("ASC")? && self.eat("DESC")?))
    }

    fn top(&mut self) -> Result<u32, Fault> {
        self.expect("TOP")?;
        self.number(MAX_TOP)
    }

    fn slot(&mut self) -> Result<(Name<'a>, Column<'a>), Fault> {
        let name = self.name("a slot's name")?;
        self.expect("AS")?;
        Ok((name, self.column()?))
    }

    fn switch(&mut self) -> Result<bool, Fault> {
        if self.eat("ON")? { Ok(true) } else { self.expect("OFF").map(|()| false) }
    }

    fn session_key(&mut self) -> Result<Name<'a>, Fault> {
        self.expect("SESSION")?;
        self.name("a SESSION key")
    }
}
