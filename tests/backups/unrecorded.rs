use super::*;

#[tokio::test]
async fn only_old_files_under_the_prefix_that_nothing_uses_are_deleted() {
    for place in [Place::disk(), Place::minio().await] {
        let host = Host::on(place).await;
        host.offcut
            .fails(1, "backup unrecorded prod --prefix backups --delete --yes", "has no backup records")
            .await;
        host.fill(1, 2).await;
        host.offcut.create("other", &host.place, "").await;
        host.offcut.ok("backup add other s backups/theirs.tar --taken-at 2026-01-01").await;
        let table = format!("managed/t-{:032x}/part", 1);
        let stay = ["backups/theirs.tar", "backups/S0/1.tar", "backups2/beside.tar", "raw/upload", &table];
        for key in stay.iter().chain(&["backups/s0/lost.tar"]) {
            host.place.put_aged(key, ARCHIVE, Utc::now() - TimeDelta::days(31)).await;
        }
        host.place.put("backups/s0/uploading.tar", ARCHIVE).await;

        let listed = host.offcut.json("backup unrecorded prod --prefix backups").await;
        let facts = |file: &serde_json::Value| {
            format!("{} {} {}", file["location"], file["recent"], file["kept_because"].is_null())
        };
        let expected = [
            r#""backups/S0/1.tar" false false"#,
            r#""backups/s0/lost.tar" false true"#,
            r#""backups/s0/uploading.tar" true true"#,
        ];
        assert_eq!(Vec::from_iter(listed["locations"].as_array().unwrap().iter().map(facts)), expected);
        host.offcut.fails(2, "backup unrecorded prod --prefix backups --delete", "pass --yes").await;
        for prefix in ["backups", "raw", "managed"] {
            host.offcut.ok(&format!("backup unrecorded prod --prefix {prefix} --delete --yes")).await;
        }
        assert_eq!(host.place.keys().await, with(with(keys(1, 2), &stay), &["backups/s0/uploading.tar"]));
        let events = host.offcut.list("audit list --event UNRECORDED_FILES_DELETED").await;
        assert_eq!(Vec::from_iter(events.iter().map(|event| &event["detail"]["count"])), [0, 0, 1]);
    }
}
