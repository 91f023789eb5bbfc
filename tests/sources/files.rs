//! Source files that are refused.

use super::*;

#[tokio::test]
async fn a_bad_source_file_is_refused_with_its_line_and_the_old_source_stays() {
    let (theirs, place) = (Theirs::postgres().await, Place::disk());
    theirs.create_hosting().await;
    theirs.add_site(&place, 1, &[1]).await;
    let offcut = instance_on(&theirs, &place).await;
    // As Notepad saves it.
    set_source(&offcut, "prod", &format!("\u{feff}{}", HOSTING.replace('\n', "\r\n"))).await;
    let before = offcut.json("source show prod").await;
    assert!(!before.to_string().contains("postgres://"));

    for (right, wrong, line, cause) in [
        ("status = ", "state = ", 16, "unknown field `state`"),
        ("[backups]", "[backup]", 10, "unknown field `backup`"),
        ("site = \"site_id\"", "site = \"site_id", 13, "string"),
        ("site = \"site_id\"\n", "", 10, "missing field `site`"),
        ("\"timestamp\"", "\"made_at\"", 14, "has no column \"made_at\": it has id, site_id, timestamp"),
        ("{file_name}", "{file}", 15, "has no column \"file\""),
        ("{file_name}", "{file_name", 15, "no partner"),
        ("{file_name}", "{timestamp:%Q}", 15, "no valid time format"),
        ("\"sites\"", "\"sites; DROP TABLE sites\"", 5, "there is no table or view"),
        ("\"pro\"", "\"gold\"", 8, "there is no policy \"gold\""),
        ("id = \"id\"\nsite", "id = \"site_id\"\nsite", 12, "repeats or is null"),
        ("done = [\"done\"]", "", 16, "give both"),
        ("\"WEBSITE_DATABASE_URL\"", "\"postgres://app:hunter2@db/site\"", 2, "does not belong in this file"),
        (
            "[database]\nurl_env = \"WEBSITE_DATABASE_URL\"",
            "database = 'mysql://a:hunter2@db'",
            1,
            "does not belong",
        ),
        (
            "[\"done\"]",
            "['done']\n[[references]]\ntable = 'sites'\nlocation = '{path}'",
            20,
            "no column \"path\"",
        ),
    ] {
        assert!(HOSTING.contains(right), "{right}");
        std::fs::write(offcut.dir.join("bad.toml"), HOSTING.replace(right, wrong)).unwrap();
        let said = offcut.exits(2, "source set prod --file bad.toml").await.stderr;
        assert!(said.contains(&format!("line {line}: ")) && said.contains(cause), "{wrong}: {said}");
        assert!(!said.contains("hunter2"));
    }
    std::fs::write(offcut.dir.join("bad.toml"), HOSTING.replace("WEBSITE", "OTHER")).unwrap();
    offcut.fails(1, "source set prod --file bad.toml", "OTHER_DATABASE_URL is not set").await;
    assert_eq!(offcut.json("source show prod").await, before);
    assert_eq!(offcut.list("audit list --event SOURCE_SET").await.len(), 1);
    assert_eq!(with_action(&offcut.json("plan prod").await, "delete"), set_of(["backups/1/old-1.tar"]));
}
