//! What the plan, the report and a comparison say that things cost.

use super::*;
use crate::harness::proxy::Fate;
use crate::harness::servers::execute;

/// Asserts that a figure is the price of so many MiB, at so many dollars for a GB.
#[track_caller]
fn assert_costs(figure: &Value, mib: f64, usd_per_gb: f64) {
    let expected = mib / 1024.0 * usd_per_gb;
    assert!((figure.as_f64().unwrap() - expected).abs() <= expected / 1000.0, "{figure} is not {expected}");
}

#[tokio::test]
async fn each_object_is_priced_by_its_listed_class() {
    let rig = Rig::on(Place::moto().await, "", "--keep-within 1000d --cold-after 30d").await;
    let archived = [("x-amz-storage-class", "DEEP_ARCHIVE")];
    rig.place.bucket().call((Method::PUT, "expired"), &[], &archived, &vec![0; MIB]).await;
    record(&rig.offcut, [backup("expired", 2000)]).await;
    rig.add(&[("old", 40), ("older", 41), ("new", 1)]).await;
    let totals = &rig.offcut.json("plan prod").await["totals"];
    assert_costs(&totals["move_savings_usd"], 2.0, 0.023 - 0.004);
    assert_costs(&totals["early_deletion_usd"], 1.0, 0.00099 * 6.0);
    assert_eq!(totals["move_cost_usd"], 0.00004);

    rig.run().await;
    let report = rig.offcut.json("report").await;
    assert_costs(&report["monthly_savings_usd"], 1.0, 2.0 * (0.023 - 0.004) + 0.00099);
    assert_costs(&report["early_deletion_usd"], 1.0, 0.00099 * 6.0);
    assert_costs(&report["bill"]["monthly_usd"], 1.0, 2.0 * 0.004 + 0.023);
    let largest = &report["bill"]["classes"][0];
    assert_eq!((&largest["name"], &largest["bytes"]), (&json!("GLACIER_IR"), &json!(2 * MIB)));
    rig.offcut.ok("report --html page.html").await;
    let page = std::fs::read_to_string(rig.offcut.dir.join("page.html")).unwrap();
    assert!(page.contains("Stored by class") && page.contains("GLACIER_IR<span class=\"share\""));
}

#[tokio::test]
async fn soft_deleted_bytes_count_as_saved_once_the_period_has_passed() {
    let rig = Rig::on(Place::azurite().await, "", "--keep-last 1").await;
    rig.add(&[("old", 9), ("new", 1)]).await;
    let proxy = Proxy::before(&rig.place).await;
    rig.offcut.set("AZURITE_BLOB_STORAGE_URL", &proxy.endpoint());
    let settings = "<StorageServiceProperties><DeleteRetentionPolicy><Enabled>true</Enabled><Days>7</Days>\
        </DeleteRetentionPolicy></StorageServiceProperties>";
    proxy.decide(move |request| async move {
        if request.query("comp").as_deref() == Some("properties") {
            Fate::Answer(200, settings.into())
        } else {
            Fate::Pass
        }
    });
    rig.run().await;
    for (days, not_freed) in [(6, MIB), (2, 0)] {
        let passing =
            format!("UPDATE offcut.daily_totals SET day = day - {days}, freed_on = freed_on - {days}");
        execute(&rig.offcut.database_url, &passing).await;
        let report = rig.offcut.json("report").await;
        assert_eq!(report["bytes_not_freed"], not_freed);
        assert_costs(&report["monthly_savings_usd"], (1 - not_freed / MIB) as f64, 0.018);
    }
}

#[tokio::test]
async fn a_comparison_prices_a_year_under_other_rules_and_changes_nothing() {
    let rig = Rig::on(Place::moto().await, "", "--keep-last 10").await;
    let nightly = |days_old| {
        let mut record = backup(&format!("{days_old}.tar"), days_old);
        record["bytes"] = json!(1 << 30);
        record
    };
    record(&rig.offcut, (0..10).map(nightly)).await;
    let entries = rig.offcut.list("audit list").await.len();
    let fewer = rig.offcut.json("policy compare prod --keep-last 4").await;
    assert_eq!((&fewer["newly_expired"], &fewer["proposed"]["backups_in_a_year"]), (&json!(6), &json!(4)));
    assert_costs(&fewer["present"]["year_usd"], 10.0 * 1024.0, 0.023 * 365.0 / 30.0);
    assert_costs(&fewer["proposed"]["year_usd"], 4.0 * 1024.0, 0.023 * 365.0 / 30.0);

    let too_soon = &rig.offcut.json("policy compare prod --keep-last 10 --cool-after 1d").await;
    assert_eq!(too_soon["proposed"], too_soon["present"]);
    let archiving =
        &rig.offcut.json("policy compare prod --keep-last 10 --on-expiry archive").await["proposed"];
    assert_eq!(
        archiving["bytes_by_class"],
        json!({ "standard": 10_i64 << 30, "DEEP_ARCHIVE": 365_i64 << 30 })
    );
    assert!(rig.offcut.ok("policy compare prod --policy express").await.contains("The year's bill"));
    rig.offcut.fails(2, "policy compare prod", "no keep rule").await;
    assert_eq!(rig.offcut.list("audit list").await.len(), entries);
}
