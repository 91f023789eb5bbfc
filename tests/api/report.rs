//! The report over REST.

use super::Server;
use crate::{
    harness::{instance::Instance, place::Place},
    report::{Site, THREE_DUE},
};

#[tokio::test]
async fn the_report_is_the_commands_and_a_scoped_token_sees_only_its_own() {
    let (offcut, place) = (Instance::new().await, Place::disk());
    for (environment, site) in [("prod", "shop"), ("hidden", "hidden-site")] {
        offcut.create(environment, &place, "").await;
        Site::new(environment, site).fill(&offcut, &place, THREE_DUE).await;
        offcut.ok(&format!("run {environment} --inline --yes")).await;
    }
    let server = Server::start(&offcut, "").await;
    let mut whole = server.user(&offcut, "all --role viewer").await.get("/report").await;
    let printed = offcut.json("report").await;
    whole["generated_at"] = printed["generated_at"].clone();
    assert_eq!((&whole, whole["bytes_deleted"].as_u64()), (&printed, Some(6000)));

    let own = server.user(&offcut, "own --role viewer --env prod").await.get("/report").await;
    assert_eq!(own["bytes_deleted"], 3000);
    assert!(!own.to_string().contains("hidden"), "{own}");
}
