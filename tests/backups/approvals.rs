//! An approval covers what the person saw, and nothing more.

use super::*;
use crate::harness::terminal::Question;

/// Two sites lose 51 backups each, and `s2` keeps all of its own until it is moved to the policy `two`.
async fn with_a_site_to_downgrade() -> Host {
    let host = Host::with(3, 53).await;
    host.offcut.ok("env update prod --brake 50").await;
    host.offcut.ok("site set prod s2 --policy pro").await;
    host
}

fn after_the_approved_items() -> BTreeSet<String> {
    keys(3, 53).into_iter().filter(|key| key.contains("s2") || keys(2, 2).contains(key)).collect()
}

#[tokio::test]
async fn approving_a_held_run_deletes_only_what_was_due_then_and_the_next_run_the_rest() {
    let host = with_a_site_to_downgrade().await;
    let held = host.offcut.exits(3, "run prod --inline --yes --output json").await.json();
    host.offcut.ok("site set prod s2 --policy two --yes").await;
    let run = host.offcut.json(&format!("runs approve {} --inline", held["id"].as_str().unwrap())).await;

    host.holds(after_the_approved_items()).await;
    assert!(
        run["warnings"].to_string().contains("51 due items were not in the plan that was approved"),
        "{run:#}"
    );
    let approval = &host.offcut.list("audit list --event RUN_APPROVED").await[0]["detail"];
    assert_eq!([&approval["delete"], &approval["bytes_to_delete"], &run["plan"]["delete"]], [102, 510, 102]);
    assert_eq!(host.offcut.count("SELECT count(*) FROM shown_items").await, 0);

    host.run().await;
    host.holds(keys(3, 2)).await;
}

#[tokio::test]
async fn saying_yes_deletes_only_what_the_question_showed() {
    let host = with_a_site_to_downgrade().await;
    let question = Question::of(&host.offcut, "run prod --inline").await;
    host.offcut.ok("site set prod s2 --policy two --yes").await;
    assert_eq!(question.answer("y").await, 0);
    host.holds(after_the_approved_items()).await;
    assert_eq!(host.offcut.list("audit list --event RUN_REQUESTED").await[0]["detail"]["delete"], 102);
}

#[tokio::test]
async fn a_yes_counts_for_nothing_if_what_the_question_showed_has_changed() {
    let host = with_a_site_to_downgrade().await;
    host.offcut.ok("env update prod --trash 7d").await;
    std::fs::write(
        host.offcut.dir.join("offcut.toml"),
        "policies.two.keep_last = 1\nenvironments.prod.brake = 50",
    )
    .unwrap();
    for (command, meanwhile) in [
        ("run prod --inline", "env update prod --trash off"),
        ("site erase prod s0", "backup add prod s0 later.tar --taken-at 2020-01-01"),
        ("apply --file offcut.toml", "env update prod --brake 10"),
        ("policy set two --keep-last 1", "site set prod s2 --policy two --yes"),
    ] {
        let question = Question::of(&host.offcut, command).await;
        host.offcut.ok(meanwhile).await;
        assert_eq!(question.answer("y").await, 1, "{command}");
    }
    assert_eq!(host.offcut.json("policy show two").await["keep_last"], 2);
    assert_eq!(host.offcut.count("SELECT count(*) FROM deletions").await, 0);
}
