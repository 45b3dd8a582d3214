use haversack::{ErrorKind, Result};
use haversack_testkit::backend::Backend;

use super::desk::{self, Synonyms, Ticket, add_articles, as_tenant, assert_fails, found_ids, hits};

haversack_testkit::test_on!([sqlite, postgres]: [
    finds_by_meaning_and_by_exact_code,
    without_an_embedder_searches_by_keyword_and_says_so,
    search_text_stays_text,
    keywords_match_alike_in_every_script,
    a_small_tenant_beside_a_huge_one_gets_its_top,
    a_rare_word_outweighs_common_ones,
    long_text_is_found_by_its_chunks,
    a_long_question_keeps_its_codes_and_its_first_words,
]);

async fn finds_by_meaning_and_by_exact_code(backend: &Backend) -> Result<()> {
    let tickets = desk::open(backend).await?;
    assert_eq!(found_ids(&tickets, 5, "money back").await?[0], 501);
    for code in ["E-4012", "e4012", "4012"] {
        assert_eq!(found_ids(&tickets, 5, code).await?, [503]);
    }
    let reading = Ticket::load(&tickets, &as_tenant(5), "error logs").await?;
    assert!(!reading.is_keyword_only() && reading.to_json().get("note").is_none());
    // First and second in both rankings, then third in one.
    let scores: Vec<_> = reading.found().unwrap().kb.iter().map(|hit| hit.score).collect();
    assert_eq!(scores, [1.0, 0.666667, 0.25]);
    assert_fails(
        hits(&tickets, 5, "unembeddable").await,
        ErrorKind::Server,
        "the embedder is down",
    );
    Ok(())
}

async fn without_an_embedder_searches_by_keyword_and_says_so(backend: &Backend) -> Result<()> {
    let tickets = Ticket::prepare(desk::seed(backend).await?).await?;
    add_articles(backend, [(1, 1, "请重置密码以登录".into()), (2, 1, "Сброс ПАРОЛЯ".into())]).await;
    tickets.index().await?;
    let reading = Ticket::load(&tickets, &as_tenant(1), "money back").await?;
    assert!(reading.is_keyword_only() && reading.found().unwrap().kb.is_empty());
    assert!(reading.to_string().contains("keyword only"));
    for (question, id) in [("How are PASSWORDS resetting?", 102), ("密码", 1), ("пароля", 2)]
    {
        assert_eq!(found_ids(&tickets, 1, question).await?, [id], "{question}");
    }
    Ok(())
}

async fn keywords_match_alike_in_every_script(backend: &Backend) -> Result<()> {
    let cases: [(&str, &[&str]); 12] = [
        ("Le café est fermé", &["cafe", "CAFÉ", "cafe\u{301}", "ferme"]),
        ("Cre\u{300}me brûlée", &["crème", "brulee"]),
        ("Straße in Łódź", &["strasse", "lodz"]),
        ("Đặt lại mật khẩu", &["mat khau", "Đặt"]),
        ("비밀번호를 재설정하세요", &["비밀번호", "비밀번호는", "재설정"]),
        ("책을 반납", &["책", "\u{110E}\u{1162}\u{11A8}"]),
        ("กรุณาตั้งรหัสผ่านใหม่", &["รหัสผ่าน"]),
        ("เครื่องพิมพ์เสีย", &["พิมพ์"]),
        ("पासवर्ड बदलें", &["पासवर्ड"]),
        ("ΟΔΌΣ κλειστή", &["οδος"]),
        ("ﾌﾟﾘﾝﾀｰ ＸＹ９９", &["プリンター", "xy99"]),
        ("generously dying", &["generous", "die"]),
    ];
    let tickets = Ticket::prepare(desk::seed(backend).await?).await?;
    add_articles(backend, (1..).zip(cases).map(|(id, (body, _))| (id, 1, body.into()))).await;
    tickets.index().await?;
    for (id, (_, questions)) in (1..).zip(cases) {
        for question in questions {
            assert_eq!(found_ids(&tickets, 1, question).await?, [id], "{question}");
        }
    }
    for question in ["비용", "หมู", "पास", "general"] {
        assert_eq!(found_ids(&tickets, 1, question).await?, [0; 0], "{question}");
    }
    Ok(())
}

async fn search_text_stays_text(backend: &Backend) -> Result<()> {
    let tickets = Ticket::prepare(desk::seed(backend).await?).await?;
    add_articles(backend, [(1, 1, "The office is near the station".into())]).await;
    tickets.index().await?;
    for question in [
        "\"password",
        "NOT password",
        "!password",
        "-password",
        "body:password",
        "password\0",
        "password & zebra",
    ] {
        assert_eq!(found_ids(&tickets, 1, question).await?, [102], "{question}");
    }
    assert_eq!(found_ids(&tickets, 1, "NEAR(zebra yak, 2)").await?, [1]);
    for question in [
        "pass*",
        "pass:*",
        "*",
        "",
        " ",
        "'; DROP TABLE articles; --",
        "$1 {prefix} ?",
        "\u{301}",
        "the",
    ] {
        assert_eq!(found_ids(&tickets, 1, question).await?, [0; 0], "{question}");
    }
    Ok(())
}

async fn a_small_tenant_beside_a_huge_one_gets_its_top(backend: &Backend) -> Result<()> {
    let database = desk::seed(backend).await?;
    add_articles(backend, (10_000..15_000).map(|id| (id, 2, "toner".into()))).await;
    add_articles(
        backend,
        (1..=3).map(|id| (id, 1, "Somewhere in this long text is the word toner".into())),
    )
    .await;
    add_articles(backend, [(20_000, 2, "refunds".into())]).await;
    for tickets in [
        Ticket::prepare(&database).await?,
        Ticket::prepare(&database).embedder(Synonyms::default()).await?,
    ] {
        tickets.index().await?;
        assert_eq!(found_ids(&tickets, 1, "toner").await?, [1, 2, 3]);
        assert_eq!(found_ids(&tickets, 2, "toner").await?, [10_000, 10_001, 10_002]);
    }
    let tickets = Ticket::prepare(&database).embedder(Synonyms::default()).await?;
    assert_eq!(
        found_ids(&tickets, 2, "money back").await?[0],
        20_000,
        "the whole of a huge tenant is ranked"
    );
    Ok(())
}

async fn a_rare_word_outweighs_common_ones(backend: &Backend) -> Result<()> {
    let tickets = Ticket::prepare(desk::seed(backend).await?).await?;
    add_articles(backend, (2000..2050).map(|id| (id, 1, "Printer error message".into()))).await;
    add_articles(backend, (3000..4000).map(|id| (id, 2, "E-4012".into()))).await;
    tickets.index().await?;
    assert_eq!(found_ids(&tickets, 1, "printer error message E-4012").await?[0], 103);
    Ok(())
}

async fn long_text_is_found_by_its_chunks(backend: &Backend) -> Result<()> {
    let tickets = Ticket::prepare(desk::seed(backend).await?).chunk_bytes(100).await?;
    let sentences: Vec<_> = (0..60)
        .map(|n| format!("Größe word{n} steht hier.{}", [" ", "\n\n", "\r\n"][n % 3]))
        .collect();
    let body = format!("{}{} tail", sentences.concat(), "é".repeat(300));
    add_articles(backend, [(1, 1, body.clone())]).await;
    tickets.index().await?;
    for word in (0..60).map(|n| format!("word{n}")).chain(["tail".into()]) {
        let text = hits(&tickets, 1, &word).await?.remove(0).text;
        assert!(
            text.len() <= 100 && text.contains(&word) && body.contains(&text),
            "{word}: {text}"
        );
    }
    let database = haversack_sql::Database::connect(&backend.url).await?;
    assert_fails(Ticket::prepare(database).chunk_bytes(0).await, ErrorKind::Config, "at least 64");
    Ok(())
}

async fn a_long_question_keeps_its_codes_and_its_first_words(backend: &Backend) -> Result<()> {
    let tickets = Ticket::prepare(desk::seed(backend).await?).await?;
    tickets.index().await?;
    let filler: Vec<_> =
        ('a'..='z').zip(0..).map(|(c, n)| format!("zq{c} zw{c} zx{c} 7{n} 8{n} 9{n}")).collect();
    let question = format!("password {} refunds E-4012", filler.join(" "));
    let mut found = found_ids(&tickets, 1, &question).await?;
    found.sort_unstable();
    assert_eq!(found, [102, 103], "only the late plain word is left out");
    Ok(())
}
