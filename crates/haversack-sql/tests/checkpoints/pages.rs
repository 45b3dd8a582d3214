//! Transcripts and lists of sessions, a page at a time.

use haversack::{ErrorKind, Event, Result, SessionId, Sessions};
use haversack_testkit::backend::Backend;
use haversack_testkit::test_on;

use crate::chat::{chat, clerk, context, questions};

test_on!([memory, sqlite, postgres]: [pages_hold_whole_turns, a_list_gives_each_session_once]);

/// The whole transcript, read so many turns at a time.
pub(crate) async fn paged(sessions: &Sessions, id: &SessionId, turns: usize) -> Result<Vec<Event>> {
    let recent = sessions.recent_transcript(id, turns).await?;
    let mut events = recent.events;
    let mut earlier = recent.earlier;
    while let Some(before) = earlier {
        let page = sessions.earlier_transcript(id, &before, turns).await?;
        assert!((1..=turns).contains(&questions(&page.events).len()));
        events.splice(..0, page.events);
        earlier = page.earlier;
    }
    Ok(events)
}

async fn pages_hold_whole_turns(backend: &Backend) -> Result<()> {
    let sessions = backend.open().await;
    let ctx = context(&sessions, "s");
    let id = ctx.session();
    assert_eq!(sessions.recent_transcript(id, 5).await?, sessions.transcript(id).await?);
    chat(&ctx, 0..40).await?;
    let recent = sessions.recent_transcript(id, 2).await?;
    assert_eq!(questions(&recent.events), ["m38", "m39"]);

    clerk().run(&ctx, "pay rent").await?;
    let before = recent.earlier.unwrap();
    let page = sessions.earlier_transcript(id, &before, 3).await?;
    assert_eq!(questions(&page.events), ["m35", "m36", "m37"], "later turns move no page");
    let whole = sessions.transcript(id).await?;
    assert_eq!(paged(&sessions, id, 6).await?, whole.events);
    assert_eq!(sessions.recent_transcript(id, 41).await?, whole);

    sessions.delete(id).await?;
    let gone = sessions.earlier_transcript(id, &before, 3).await;
    assert_eq!(gone.unwrap_err().kind(), ErrorKind::NotFound);
    Ok(())
}

async fn a_list_gives_each_session_once(backend: &Backend) -> Result<()> {
    let sessions = backend.open().await;
    for number in 0..6 {
        chat(&context(&sessions, &format!("s{number}'\0")), 0..1).await?;
    }
    let all = sessions.list("app", "ann").await?;
    let first = sessions.list_page("app", "ann", None, 3).await?;
    let after = first.next.as_deref();
    let second = sessions.list_all_page("app", after, 3).await?;
    assert_eq!([first.sessions.clone(), second.sessions].concat(), all);
    assert_eq!(second.next, None);
    assert_eq!(sessions.list_page("app", "bob", after, 3).await?.sessions, []);

    for (after, limit) in [(Some("no cursor"), 3), (Some("W10"), 3), (None, 0)] {
        let refused = sessions.list_page("app", "ann", after, limit).await;
        assert_eq!(refused.unwrap_err().kind(), ErrorKind::InvalidInput);
    }
    Ok(())
}
