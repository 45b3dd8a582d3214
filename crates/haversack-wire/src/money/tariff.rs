//! Turning what came of one request into its charge.

use std::error::Error as _;
use std::sync::Arc;

use super::cost::{Charge, Cost, Line};
use super::{Price, Tier, Usd, table};
use crate::error::{Error, ErrorKind, Result};
use crate::provider::Provider;
use crate::reply::{ReplyBuilder, Usage};
use crate::request::Request;

/// How a request ended, as far as its bill goes.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Ending {
    Replied,
    /// The provider is done with it, and has reported whatever it cost.
    Failed,
    /// The provider may have worked on past what it reported.
    Cut,
}

impl Ending {
    pub(crate) fn of(error: &Error) -> Self {
        use ErrorKind::{Connection, CutStream, LimitExceeded, Protocol, Timeout};
        let cause = error.source().and_then(|cause| cause.downcast_ref::<reqwest::Error>());
        let is_cut = match error.status() {
            // A gateway gave up, and the model behind it did not.
            Some(504 | 524) => true,
            Some(300..) => false,
            _ if cause.is_some_and(reqwest::Error::is_connect) => false,
            status => match error.kind() {
                Connection | CutStream | Protocol | Timeout => true,
                LimitExceeded => status.is_some(),
                _ => false,
            },
        };
        if is_cut { Self::Cut } else { Self::Failed }
    }

    /// As [`Ending::of`], given what had come of the reply.
    pub(crate) fn within(reply: &ReplyBuilder, error: &Error) -> Self {
        match (reply.has_ended_with_usage(), reply.has_begun()) {
            (true, _) => Self::Failed,
            (false, true) => Self::Cut,
            (false, false) => Self::of(error),
        }
    }
}

/// The price that holds for one request.
pub(crate) struct Tariff {
    id: Arc<str>,
    price: Option<Price>,
    pub(super) window: Option<u64>,
    /// The user's price overrules even the provider's own figure.
    is_users: bool,
    tier: Option<Tier>,
    stated: Option<Usd>,
}

impl Tariff {
    pub(crate) fn new(
        provider: &str,
        name: &str,
        answering: Option<&str>,
        users: Option<&Price>,
    ) -> Self {
        let table::Listing { id, price, window } = table::listing(provider, name, answering);
        let price = users.cloned().or(price);
        Self { id, price, window, is_users: users.is_some(), tier: None, stated: None }
    }

    /// That of `request`, with what `reply` says of itself if it has come.
    pub(crate) fn of(
        provider: &dyn Provider,
        request: &Request,
        reply: Option<&ReplyBuilder>,
    ) -> Self {
        let answering = reply.and_then(ReplyBuilder::model);
        let mut tariff =
            Self::new(provider.name(), &request.model, answering, request.price.as_ref());
        tariff.tier = reply.and_then(|reply| reply.tier);
        tariff.stated = reply.and_then(|reply| reply.stated_cost).filter(|_| !tariff.is_users);
        let is_ollamas_cloud = provider.name() == "ollama"
            && provider.server(request).is_some_and(|(host, _)| host.ends_with("ollama.com"));
        if is_ollamas_cloud && !tariff.is_users {
            tariff.price = None;
        }
        tariff
    }

    /// # Errors
    /// If there is none, which a budget cannot do without.
    pub(crate) fn price(&self) -> Result<&Price> {
        self.price.as_ref().ok_or_else(|| {
            let message = format!(
                "`{}` has no known price, so no budget can hold it; give the model a `price`",
                self.id
            );
            Error::new(ErrorKind::Config, message)
        })
    }

    /// What `usage` costs, if it has the request's input.
    pub(crate) fn of_counted(&self, usage: &Usage) -> Option<Usd> {
        let price = self.price.as_ref().filter(|_| usage.input_tokens > 0)?;
        Some(price.sheet_for(usage, self.tier).cost_of(usage))
    }

    /// `None` if the request cost nothing, as one that was refused. Where its cost is not known in
    /// whole, budgets count what is `reserved`.
    pub(crate) fn charge<'a>(
        self,
        usage: Usage,
        answering_model: Option<&'a str>,
        ending: Ending,
        reserved: Usd,
    ) -> Option<Charge<'a>> {
        let is_counted = usage != Usage::default();
        if ending == Ending::Failed && !is_counted && self.stated.is_none() {
            return None;
        }
        let (amount, is_whole) = match (self.stated, &self.price) {
            (Some(stated), _) => (Some(stated), true),
            (None, Some(price)) if price.is_free() => (Some(Usd::ZERO), true),
            (None, Some(price)) if is_counted || ending == Ending::Cut => {
                let sheet = price.sheet_for(&usage, self.tier);
                (Some(sheet.cost_of(&usage)), ending != Ending::Cut && sheet.covers(&usage))
            }
            (None, _) => (None, false),
        };
        let known = amount.unwrap_or_default();
        let cost = Cost::of(Line {
            model: self.id,
            requests: 1,
            usage,
            amount: known,
            unpriced: amount.is_none().into(),
            partial: (amount.is_some() && !is_whole).into(),
            assumed: if is_whole { Usd::ZERO } else { reserved.saturating_sub(known) },
        });
        Some(Charge { cost, answering_model, has_replied: ending == Ending::Replied })
    }
}
