//! A runtime of the user's own charges and limits what it sends.

use std::sync::{Arc, Mutex};

use haversack_wire::runtime::{Payer, Quote, Reservation};
use haversack_wire::{
    BoxFuture, Charge, Error, ErrorKind, Message, Price, Provider, Reply, ReplyBuilder, Request,
    Result, Retry, Usd, send,
};

/// Writes 100 tokens, and keeps the `max_tokens` of each request.
#[derive(Default)]
struct Writer(Mutex<Vec<Option<u32>>>);

impl Provider for Writer {
    fn name(&self) -> &str {
        "writer"
    }

    fn send<'a>(
        &'a self,
        asked: &'a Request,
        out: &'a mut ReplyBuilder,
    ) -> BoxFuture<'a, Result<()>> {
        self.0.lock().unwrap().push(asked.params.max_tokens);
        out.usage_mut().input_tokens = 1;
        out.usage_mut().output_tokens = 100;
        Box::pin(std::future::ready(out.text("Hello.").map(drop)))
    }
}

/// At a cent for each token that is written.
async fn ask(writer: &Writer, payer: Arc<dyn Payer>) -> Result<Reply> {
    let mut request = Request::new("model", vec![Message::user("Hi")].into());
    request.set_price(Price::per_million(Usd::ZERO, Usd::dollars(10_000)));
    request.set_payer(payer);
    send(writer, &request, &Retry::none(), None).await
}

#[tokio::test]
async fn one_that_only_pays_is_told_each_charge() -> Result<()> {
    struct Invoice(Mutex<Usd>);
    impl Payer for Invoice {
        fn pay(&self, charge: &Charge<'_>) {
            *self.0.lock().unwrap() += charge.cost().at_least();
        }
    }
    let invoice = Arc::new(Invoice(Mutex::default()));
    for _ in 0..2 {
        ask(&Writer::default(), invoice.clone()).await?;
    }
    assert_eq!(*invoice.0.lock().unwrap(), Usd::dollars(2));
    Ok(())
}

#[derive(Clone)]
struct Prepaid(Arc<Mutex<Usd>>);

impl Payer for Prepaid {
    fn pay(&self, _: &Charge<'_>) {}

    fn is_limited(&self) -> bool {
        true
    }

    fn reserve<'a>(&'a self, quote: &'a mut Quote) -> BoxFuture<'a, Result<Box<dyn Reservation>>> {
        Box::pin(async move {
            if !quote.lower_to(*self.0.lock().unwrap()) {
                return Err(Error::new(ErrorKind::CostLimit, "top it up"));
            }
            Ok(Box::new(self.clone()) as _)
        })
    }
}

impl Reservation for Prepaid {
    fn settle(&mut self, cost: Usd) {
        let mut left = self.0.lock().unwrap();
        *left = left.saturating_sub(cost);
    }
}

#[tokio::test]
async fn one_that_is_limited_shortens_the_reply_and_then_refuses() -> Result<()> {
    let writer = Writer::default();
    let card = Arc::new(Prepaid(Arc::new(Mutex::new(Usd::dollars(11)))));
    ask(&writer, card.clone()).await?;
    assert_eq!(ask(&writer, card).await.unwrap_err().kind(), ErrorKind::CostLimit);
    assert_eq!(*writer.0.lock().unwrap(), [Some(1100)]);
    Ok(())
}

#[tokio::test]
async fn one_that_is_limited_and_cannot_reserve_sends_nothing() {
    struct Forgetful;
    impl Payer for Forgetful {
        fn pay(&self, _: &Charge<'_>) {}

        fn is_limited(&self) -> bool {
            true
        }
    }
    let writer = Writer::default();
    assert_eq!(ask(&writer, Arc::new(Forgetful)).await.unwrap_err().kind(), ErrorKind::Config);
    assert!(writer.0.lock().unwrap().is_empty());
}
