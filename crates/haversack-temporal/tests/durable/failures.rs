//! What is tried again, and how often.

use std::sync::{Arc, Mutex};

use haversack::{Agent, CancelToken, Context, ErrorKind, Result, SessionStatus};
use haversack_temporal::Worker;

use crate::rig::{Rig, beside, id, on_temporal, seed};
use crate::shop::{SECRET, Shop};

on_temporal![
    only_a_retryable_error_is_retried_and_by_temporal_alone,
    a_turn_that_no_worker_can_take_fails_and_is_kept,
];

async fn only_a_retryable_error_is_retried_and_by_temporal_alone(rig: &mut Rig) -> Result<()> {
    beside(rig.worker().max_attempts(3), async {
        for (name, kind, requests) in
            [("failed", ErrorKind::Server, 3), ("auth", ErrorKind::Auth, 1)]
        {
            let before = rig.model.requests().len();
            let error = rig.start(name, format!("fail {kind:?}")).await?.await.unwrap_err();
            assert_eq!((error.kind(), error.message()), (kind, SECRET));

            let history = rig.history(name, None).await;
            assert_eq!(rig.model.requests().len() - before, requests, "{kind:?}");
            assert_eq!(history.count("WorkflowExecutionFailed"), 1);
            assert!(history.holds(&format!("kind {kind:?}")) && !history.holds(SECRET));
            assert!(matches!(rig.sessions.status(&id(name)).await?, SessionStatus::Failed { .. }));
            assert_eq!(rig.start(name, "pack 1 0").await?.await?.text(), r#"{"boxes":1}"#);
        }
        Ok(())
    })
    .await
}

async fn a_turn_that_no_worker_can_take_fails_and_is_kept(rig: &mut Rig) -> Result<()> {
    let idle = rig.bare_worker().run(&CancelToken::new()).await;
    assert_eq!(idle.unwrap_err().kind(), ErrorKind::Config);

    let foreign = haversack::SessionId::new("bank", "ann", "s");
    let refused = rig.temporal.start(&rig.clerk, &foreign, &seed(), "Hello.").await;
    assert_eq!(refused.unwrap_err().kind(), ErrorKind::InvalidInput);

    let errors = Arc::new(Mutex::new(String::new()));
    let log = errors.clone();
    let broken = async |_, _| -> Result<Context<Shop>> { panic!("{SECRET}") };
    let worker = Worker::new(&rig.temporal, broken)
        .agent(rig.clerk.clone())
        .max_attempts(2)
        .on_error(move |_, error| {
            log.lock().unwrap().push_str(error.message());
            panic!("{SECRET}");
        });
    beside(worker, async {
        let stranger = Agent::<Shop>::new("stranger");
        let unknown = rig.temporal.start(&stranger, &id("unknown"), &seed(), "Hello.").await?;
        assert_eq!(unknown.await.unwrap_err().kind(), ErrorKind::Config);
        assert!(errors.lock().unwrap().contains("no agent `stranger`"));

        let error = rig.start("broken", "pack 2 0").await?.await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Config);
        assert!(!rig.history("broken", None).await.holds(SECRET));
        Ok(())
    })
    .await?;

    beside(rig.worker(), async {
        let turn = rig.temporal.resume(&id("broken"), haversack::Input::none()).await?;
        assert_eq!(turn.await?.text(), r#"{"boxes":2}"#);
        Ok(())
    })
    .await
}
