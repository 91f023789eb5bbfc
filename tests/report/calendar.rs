use crate::harness::{instance::Instance, place::Place};

#[tokio::test]
async fn a_sites_plan_has_a_calendar_in_its_policys_time_zone() {
    let (instance, place) = (Instance::new().await, Place::disk());
    instance.create("prod", &place, "").await;
    instance.ok("policy set tokyo --keep-within 2d --keep-monthly 3 --pick first --max-age 1y --timezone Asia/Tokyo").await;
    instance.ok("site set prod shop --policy tokyo").await;
    let times = [
        "2023-01-03T00",
        "2024-01-31T20",
        "2024-02-01T01",
        "2024-02-02T00",
        "2024-02-04T00",
        "2024-02-29T00",
    ];
    for time in times {
        place.put(&format!("{time}.tar"), "archive").await;
        instance.ok(&format!("backup add prod shop {time}.tar --taken-at {time}:00:00Z")).await;
    }
    instance.ok("hold add prod 2024-02-04T00.tar --reason dispute").await;

    let plan = instance.ok("plan prod --site shop --as-of 2024-03-01T00:00:00Z").await;
    let calendar = "
         1       5         10        15        20        25        30   keep   go
Jan 2023 . . o . . . . . . . . . . . . . . . . . . . . . . . . . . . .     0    1
Feb 2024 M x . # . . . . . . . . . . . . . . . . . . . . . . . . K         3    2

  #  kept: hold (1)
  M  kept: keep_monthly (1)
  K  kept: keep_within (1)
  x  goes: expired (2)
  o  goes: max_age (1)
  .  no backup that day (Asia/Tokyo)
";
    assert!(plan.contains(calendar), "{plan}");
}

#[tokio::test]
async fn prune_draws_a_calendar_for_each_series() {
    let (instance, place) = (Instance::new().await, Place::disk());
    place
        .put_many(["db-2024-03-01.sql", "db-2024-03-03.sql", "web-2024-04-02.tar", "notes.txt"], "dump")
        .await;
    let preview = instance.ok(&format!("prune {} --keep-last 1", place.root())).await;
    assert_eq!(preview.matches("Calendar of").count(), 2, "{preview}");
    assert!(preview.contains("Mar 2024 x . N . .") && preview.contains("Apr 2024 . N . ."), "{preview}");
}
