//! Exports, and the checkpoint that folding can be made to wait for.

use super::*;

fn entries(lines: &str) -> Vec<Value> {
    lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[tokio::test]
async fn only_what_an_export_has_stored_is_folded_where_one_is_required() {
    let rig = Rig::on(Place::disk(), "--history-export required").await;
    rig.add_old_deletions(1100).await;
    let (_server, url) = rig.offcut.serve("").await;
    let remote = rig.offcut.through(&url, &rig.offcut.ok("token create me --role admin").await);
    let log = rig.offcut.list("audit list").await;
    assert_eq!(entries(&remote.ok("audit export").await), log);
    assert!(remote.ok(FOLD).await.contains("requires an export"));

    let export = "audit export --env prod --checkpoint";
    remote.fails(2, export, "--file").await;
    remote.fails(2, &format!("{export} --file some --event RUN_ENDED"), "--event").await;
    std::fs::write(remote.dir.join("earlier"), "an earlier export").unwrap();
    remote.fails(1, &format!("{export} --file earlier"), "exists").await;
    let read = |name: &str| std::fs::read_to_string(remote.dir.join(name)).unwrap();
    assert_eq!(read("earlier"), "an earlier export");
    assert_eq!(rig.fold().await, json!([0, {}]));

    remote.ok(&format!("{export} --file first")).await;
    let old = Vec::from_iter(log.into_iter().filter(|entry| entry["event"] == "LOCATION_DELETED"));
    assert_eq!((old.len(), entries(&read("first"))), (1100, old));
    assert_eq!(remote.json(&format!("{export} --file second")).await["entries"], 0);

    let move_checkpoint = async |days: i32| {
        rig.execute(&format!(
            "UPDATE environments SET history_exported_until = now() - interval '{days} days'"
        ))
        .await;
    };
    move_checkpoint(41).await;
    assert_eq!(rig.fold().await, json!([0, {}]));
    move_checkpoint(39).await;
    assert_eq!(remote.json(FOLD).await["entries"], 1100);

    let tenant = rig.offcut.through(&url, &rig.offcut.ok("token create own --role viewer --env prod").await);
    let totals = tenant.list("audit list --event HISTORY_FOLDED").await;
    assert_eq!(
        (&totals[0]["detail"]["event"], &totals[0]["detail"]["bytes"]),
        (&json!("LOCATION_DELETED"), &json!(11000))
    );
}
