//! Rows on running workers and the REST server.

use std::time::{Duration, Instant};

use chrono::{DateTime, Utc};
use futures::future::join_all;
use offcut_shared::queue::runs;
use serde_json::{Value, json};

use crate::Bench;
use crate::bucket::Seeded;
use crate::data::{self, BYSTANDER, DELETE_ORPHANS, NIGHTS};
use crate::figures::{Row, Sample, timed};
use crate::harness::instance::eventually;
use crate::harness::launcher::home::free_port;
use crate::harness::messages::Messages;
use crate::harness::place::Place;

fn sample(took: Duration) -> Sample {
    Sample { seconds: took.as_secs_f64(), ..Sample::default() }
}

pub async fn workers(bench: &Bench) {
    const SITES: usize = 2000;
    let mut seeded = Seeded::with(&data::archives(SITES, NIGHTS)).await;
    let offcut = seeded.instance(bench).await;
    data::record_nights(&offcut, SITES, 0..NIGHTS - 1).await;
    let mut row = Row::new("The nightly run on workers of one job each, with 500 ms added to each request");
    for _ in 0..bench.rounds {
        for count in [1, 2, 4] {
            data::lift_fences(&offcut).await;
            data::record_nights(&offcut, SITES, NIGHTS - 1..NIGHTS).await;
            seeded.reset(Duration::from_millis(500));
            let _workers = join_all((0..count).map(|_| offcut.service("worker --concurrency 1"))).await;
            let (sample, _) = timed(&offcut, "offcut run prod --yes").await;
            row.add(&format!("{count} workers"), seeded.counted(Sample { peak_mb: None, ..sample }));
            data::assert_left(&seeded.place, data::archives(SITES, NIGHTS - 1)).await;
        }
    }
}

/// Claims one table after another until `done`, and gives the 99th percentile.
async fn claim_until(url: &str, token: &str, done: impl Fn(usize) -> bool) -> Sample {
    let (client, mut took) = (reqwest::Client::builder().no_proxy().build().unwrap(), Vec::new());
    while !done(took.len()) {
        let (body, began) = (json!({ "name": uuid::Uuid::new_v4() }), Instant::now());
        client.post(url).bearer_auth(token).json(&body).send().await.unwrap().error_for_status().unwrap();
        took.push(began.elapsed());
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
    took.sort();
    Sample { requests: Some(took.len()), ..sample(took[took.len() * 99 / 100]) }
}

pub async fn claims(bench: &Bench) {
    let mut seeded = Seeded::with(&data::orphans(5000, 4)).await;
    let mut row = Row::new(
        "99th percentile of `table claim` over REST, while 5,000 prefixes of its bucket are deleted",
    );
    for _ in 0..bench.rounds {
        let (offcut, port) = (seeded.instance(bench).await, free_port().unwrap());
        seeded.reset(Duration::ZERO);
        let token =
            offcut.json("token create bench --role admin").await["token"].as_str().unwrap().to_owned();
        offcut.redis();
        let _server = offcut.spawn(&format!("serve --listen 127.0.0.1:{port}"));
        eventually("it listens", async || tokio::net::TcpStream::connect(("127.0.0.1", port)).await.ok())
            .await;
        let url = format!("http://127.0.0.1:{port}/api/v1/environments/prod/tables/claim");
        let idle = claim_until(&url, &token, |claims| claims == 300).await;
        let deleted = std::cell::Cell::new(false);
        let deleting = async { deleted.set(timed(&offcut, DELETE_ORPHANS).await.1.contains("Deleted")) };
        row.add("deleting", tokio::join!(deleting, claim_until(&url, &token, |_| deleted.get())).1);
        row.add("idle", idle);
        data::assert_left(&seeded.place, [BYSTANDER.into()]).await;
    }
}

pub async fn wake(bench: &Bench) {
    let (offcut, mut row) =
        (bench.instance().await, Row::new("From typing `run --detach` to an idle worker starting"));
    offcut.create("prod", &Place::disk(), "").await;
    let (_worker, catalog) = (offcut.service("worker").await, offcut.catalog().await);
    for round in 0..bench.rounds as u32 * 7 {
        // Idle for long enough to back off if it did, and out of step with its polling.
        tokio::time::sleep(Duration::from_millis(500 + u64::from(round) * 13)).await;
        let (typed, run): (DateTime<Utc>, Value) = (Utc::now(), offcut.json("run prod --detach --yes").await);
        let id = run["id"].as_str().unwrap().parse().unwrap();
        let started =
            eventually("it starts", async || runs::get(&catalog, id).await.unwrap().started_at).await;
        row.add("offcut", sample((started - typed).to_std().unwrap()));
    }
}

pub async fn request(bench: &Bench) {
    let (offcut, mut row) =
        (bench.instance().await, Row::new("From adding a request to the stream to an idle worker starting"));
    offcut.create("prod", &Place::disk(), "").await;
    let _services = [offcut.service("scheduler").await, offcut.service("worker").await];
    let redis = Messages::of(&offcut);
    for round in 0..bench.rounds as u64 * 7 {
        // Idle, and out of step with the polling of both processes.
        tokio::time::sleep(Duration::from_millis(500 + round * 13)).await;
        let (key, sent) = (round.to_string(), Utc::now());
        redis.request(&["environment", "prod", "key", &key]);
        let find = async || redis.events().into_iter().find(|(_, run)| run["key"] == key.as_str());
        let (_, run) = eventually("it ends", find).await;
        let started: DateTime<Utc> = run["started_at"].as_str().unwrap().parse().unwrap();
        row.add("offcut", sample((started - sent).to_std().unwrap()));
    }
}
