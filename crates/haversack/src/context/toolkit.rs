//! A list of tools that agree on their deps.

use std::collections::HashSet;
use std::fmt;
use std::marker::PhantomData;
use std::sync::{Arc, OnceLock};

use haversack_wire::{Error, ErrorKind, Result, ToolSpec};

use super::definition::ToolDefinition;
use super::deps::{Lens, Provides};
use super::search::SearchTool;
use super::tool::{AnyTool, Tool};

/// Tools that can all run with a `Context<D>`. Cheap to clone. `tools![…]` makes one.
///
/// ```
/// use haversack::{Toolkit, tool, tools};
///
/// /// Give today's date.
/// #[tool]
/// fn today() -> &'static str { "2026-01-31" }
///
/// let toolkit: Toolkit = tools![today];
/// assert!(toolkit.definitions().any(|tool| tool.name() == "today"));
/// ```
pub struct Toolkit<D: ?Sized = ()> {
    pub(crate) tools: Tools,
    deps: PhantomData<fn(&D)>,
}

impl<D: ?Sized + Send + Sync + 'static> Toolkit<D> {
    /// No tools.
    pub fn new() -> Self {
        Self::from_erased(Tools::default())
    }

    /// Adds a tool. A name that is malformed or taken is an error of the call that uses the toolkit.
    #[must_use]
    pub fn with(mut self, tool: impl Tool<D>) -> Self {
        self.tools.edit().push(AnyTool::new(tool));
        self
    }

    /// The same tools, kept from the model until it searches for them.
    ///
    /// The model is told their names, and gets the tool `search_tools`. A search ranks them by the
    /// words of their names, descriptions and parameters, and loads the best five. What it has found
    /// stays loaded, through a reload and a compaction; of more than 64 tools, the least recently
    /// used must be found again.
    ///
    /// Deferring saves tokens, and guards nothing: a model that calls such a tool by name gets it.
    ///
    /// ```
    /// use haversack::{tool, tools, Toolkit};
    ///
    /// /// Convert money between currencies.
    /// #[tool]
    /// fn convert(amount: f64, from: &str, to: &str) -> String { format!("{amount} {from} in {to}") }
    ///
    /// let rarely_needed: Toolkit = tools![convert].deferred();
    /// assert!(rarely_needed.definitions().all(|tool| tool.is_deferred()));
    /// ```
    #[must_use]
    pub fn deferred(mut self) -> Self {
        let tools = self.tools.edit();
        *tools = tools.drain(..).map(AnyTool::deferred).collect();
        self
    }

    /// The same tools, for deps of which `D` is a part.
    pub fn widen<Whole: ?Sized + Provides<D>>(mut self) -> Toolkit<Whole> {
        let lens = Lens::part::<Whole, D, ()>();
        let tools = self.tools.edit();
        *tools = tools.drain(..).map(|tool| tool.behind(&lens)).collect();
        Toolkit::from_erased(self.tools)
    }

    /// The tools' names, schemas and options, in order.
    pub fn definitions(&self) -> impl ExactSizeIterator<Item = &ToolDefinition> {
        self.tools.iter().map(AnyTool::definition)
    }

    /// The number of tools.
    pub fn len(&self) -> usize {
        self.tools.iter().len()
    }

    /// Whether there are no tools.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Checks now what a call would check: that every name is well formed and used once.
    ///
    /// # Errors
    /// [`ErrorKind::Config`], naming the tool.
    pub fn validate(&self) -> Result<()> {
        self.tools.specs().map(drop)
    }

    fn from_erased(tools: Tools) -> Self {
        Self { tools, deps: PhantomData }
    }
}

impl Toolkit {
    /// The same tools, which need no deps, for a call that has some.
    pub fn for_any_deps<D: ?Sized + Send + Sync + 'static>(self) -> Toolkit<D> {
        Toolkit::from_erased(self.tools)
    }
}

impl<D: ?Sized + Send + Sync + 'static> Default for Toolkit<D> {
    fn default() -> Self {
        Self::new()
    }
}

impl<D: ?Sized> Clone for Toolkit<D> {
    fn clone(&self) -> Self {
        Self { tools: self.tools.clone(), deps: PhantomData }
    }
}

impl<D: ?Sized> fmt::Debug for Toolkit<D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.tools.iter().map(AnyTool::name)).finish()
    }
}

/// A toolkit with its deps' type erased.
#[derive(Clone, Default)]
pub(crate) struct Tools(Option<Arc<List>>);

#[derive(Clone, Default)]
struct List {
    tools: Vec<AnyTool>,
    specs: OnceLock<Result<Arc<[ToolSpec]>>>,
    /// Present if any tool is deferred.
    search: OnceLock<Option<Box<(SearchTool, AnyTool)>>>,
    specs_with_reader: OnceLock<Arc<[ToolSpec]>>,
}

impl Tools {
    pub(crate) fn iter(&self) -> std::slice::Iter<'_, AnyTool> {
        self.0.as_ref().map_or([].iter(), |list| list.tools.iter())
    }

    pub(crate) fn get(&self, name: &str) -> Option<&AnyTool> {
        let search = || self.search().map(|(_, tool)| tool).filter(|tool| tool.name() == name);
        self.iter().find(|tool| tool.name() == name).or_else(search)
    }

    fn search(&self) -> Option<&(SearchTool, AnyTool)> {
        let list = self.0.as_ref()?;
        let make =
            || SearchTool::over(&list.tools).map(|it| Box::new((it.clone(), AnyTool::new(it))));
        list.search.get_or_init(make).as_deref()
    }

    /// If `tool` is the search, one that finds only what was `offered`.
    pub(crate) fn narrowed(
        &self,
        tool: &AnyTool,
        offered: &Arc<[ToolSpec]>,
    ) -> Option<Box<AnyTool>> {
        let (search, _) = self.search().filter(|(_, search)| search == tool)?;
        Some(Box::new(AnyTool::new(search.among(offered.clone()))))
    }

    /// The names that a model can be expected to know: those that are not deferred, and the search.
    pub(crate) fn shown_names(&self) -> impl Iterator<Item = &str> {
        let shown = self.iter().filter(|tool| !tool.definition().is_deferred());
        shown.chain(self.search().map(|(_, tool)| tool)).map(AnyTool::name)
    }

    pub(crate) fn edit(&mut self) -> &mut Vec<AnyTool> {
        let list = Arc::make_mut(self.0.get_or_insert_default());
        list.specs.take();
        list.search.take();
        list.specs_with_reader.take();
        &mut list.tools
    }

    pub(crate) fn append(&mut self, more: &Self) {
        if self.0.is_none() {
            self.clone_from(more);
        } else if more.0.is_some() {
            self.edit().extend(more.iter().cloned());
        }
    }

    /// [`specs`](Self::specs), and then compaction's `reader` unless a tool has its name.
    pub(crate) fn specs_with(&self, reader: Option<&AnyTool>) -> Result<Arc<[ToolSpec]>> {
        let specs = self.specs()?;
        let Some(reader) = reader else { return Ok(specs) };
        let Some(list) = &self.0 else { return Ok([reader.definition().spec().clone()].into()) };
        let collect = || match self.get(reader.name()) {
            Some(_) => specs,
            None => specs.iter().chain([reader.definition().spec()]).cloned().collect(),
        };
        Ok(list.specs_with_reader.get_or_init(collect).clone())
    }

    /// What the model is told, checked and collected once.
    pub(crate) fn specs(&self) -> Result<Arc<[ToolSpec]>> {
        let Some(list) = &self.0 else { return Ok(Arc::default()) };
        let collect = || {
            let mut seen = HashSet::new();
            let spec = |tool| {
                check_name(AnyTool::name(tool), &mut seen)?;
                let spec = tool.definition().spec();
                spec.validate().map(|()| spec.clone())
            };
            list.tools.iter().chain(self.search().map(|(_, tool)| tool)).map(spec).collect()
        };
        list.specs.get_or_init(collect).clone()
    }
}

fn check_name<'a>(name: &'a str, seen: &mut HashSet<&'a str>) -> Result<()> {
    let well_formed = name.len() <= 64
        && name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-');
    let message = if !well_formed {
        format!(
            "`{name}` is not a tool name: use up to 64 letters, digits, `_` and `-`, and begin with a letter or `_`"
        )
    } else if !seen.insert(name) {
        format!("two tools are called `{name}`; remove or rename one")
    } else {
        return Ok(());
    };
    Err(Error::new(ErrorKind::Config, message))
}
