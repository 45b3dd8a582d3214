//! Each mistake in `cases` must give the one error that is recorded beside it.
//!
//! After a deliberate change: `TRYBUILD=overwrite cargo test -p haversack-ui`, then read the difference.

#[test]
fn each_mistake_gives_one_error_at_the_users_code() {
    trybuild::TestCases::new().compile_fail("cases/*.rs");

    let folder = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/cases")).unwrap();
    let paths = folder.map(|entry| entry.unwrap().path());
    let records: Vec<_> = paths.filter(|path| path.extension().unwrap() == "stderr").collect();
    assert!(records.len() >= 25);
    for path in records {
        let record = std::fs::read_to_string(&path).unwrap();
        let is_heading = |line: &&str| line.starts_with("error") || line.starts_with("warning");
        assert_eq!(record.lines().filter(is_heading).count(), 1, "{record}");
        let place = record.lines().find(|line| line.trim_start().starts_with("-->")).unwrap();
        let case = path.file_stem().unwrap().to_str().unwrap();
        assert!(place.contains(&format!("cases/{case}.rs:")), "{record}");
    }
}
