//! The orphaned-locations routes, and what becomes of a deleting call when its client or server goes.

use std::sync::Arc;

use chrono::{TimeDelta, Utc};
use rustix::process::Signal;
use serde_json::{Value, json};
use tokio::{io::AsyncWriteExt, net::TcpStream, sync::Semaphore};

use super::{Answer, Server, User, table_directory};
use crate::harness::{
    instance::{Instance, eventually},
    place::Place,
    proxy::{Fate, Proxy},
};

const LIST: &str = "/environments/prod/orphaned-locations";
const DELETE: &str = "POST /environments/prod/orphaned-locations/delete";

/// An old orphan beside a live table, in a bucket behind a proxy.
struct Lake {
    offcut: Instance,
    place: Place,
    proxy: Proxy,
    server: Server,
    admin: User,
}

fn file(name: &str) -> String {
    format!("{}/f", table_directory(name, 1))
}

impl Lake {
    async fn new(flags: &str) -> Self {
        let (offcut, place) = (Instance::new().await, Place::minio().await);
        let proxy = Proxy::before(&place).await;
        offcut.create_at("prod", &place, &place.root(), proxy.reroute(place.options()), "").await;
        for name in ["orphan", "live"] {
            place.put_aged(&file(name), "data", Utc::now() - TimeDelta::days(4000)).await;
        }
        offcut.ok(&format!("table register prod live {} --managed", table_directory("live", 1))).await;
        let server = Server::start(&offcut, flags).await;
        let admin = server.user(&offcut, "a --role admin").await;
        Self { offcut, place, proxy, server, admin }
    }

    /// Holds back delete requests. The first semaphore says that one came, and closing the second lets it go.
    fn hold_deletes(&self) -> (Arc<Semaphore>, Arc<Semaphore>) {
        let signals = (Arc::new(Semaphore::new(0)), Arc::new(Semaphore::new(0)));
        let shared = signals.clone();
        self.proxy.decide(move |request| {
            let (arrived, gate) = shared.clone();
            async move {
                if request.is_delete() {
                    arrived.add_permits(1);
                    gate.acquire().await.unwrap_err();
                }
                Fate::Pass
            }
        });
        signals
    }

    async fn events(&self) -> Vec<Value> {
        self.offcut.list("audit list --event ORPHANED_LOCATIONS_DELETED").await
    }

    async fn assert_deleted_and_logged(&self) {
        let events =
            eventually("the event is written", async || Some(self.events().await).filter(|e| !e.is_empty()))
                .await;
        assert_eq!((events.len(), &events[0]["principal"]), (1, &json!("token:a")));
        assert_eq!(events[0]["detail"]["locations"], json!([table_directory("orphan", 1)]));
        assert_eq!(Vec::from_iter(self.place.keys().await), [file("live")]);
    }
}

#[tokio::test]
async fn a_bad_age_or_field_is_422_and_deletes_nothing() {
    let lake = Lake::new("").await;
    for days in ["0", "3651", "1.5", "-1", "\"30\"", "\"thirty\"", "null", "1e99"] {
        let body = format!(r#"{{"older_than_days": {days}}}"#);
        assert_eq!(Answer::to(lake.admin.request(DELETE).body(body)).await.status, 422, "{days}");
        let listing = lake.admin.send(&format!("GET {LIST}?older_than_days={days}"), Value::Null).await;
        assert_eq!(listing.status, 422, "{days}");
    }
    lake.admin
        .send(DELETE, json!({ "older_than_day": 30 }))
        .await
        .refused(422, "unknown field `older_than_day`");
    lake.admin.send(&format!("GET {LIST}?older_than=30"), Value::Null).await.refused(422, "unknown field");
    lake.admin.send(&format!("{DELETE}?older_than_days=90"), Value::Null).await.refused(422, "no query");
    for body in
        ["[]", "[30]", "null", "older_than_days=30", "{} {}", r#"{"older_than_days":9,"older_than_days":1}"#]
    {
        assert_eq!(Answer::to(lake.admin.request(DELETE).body(body)).await.status, 422, "{body}");
    }
    assert_eq!((lake.place.keys().await.len(), lake.events().await.len()), (2, 0));

    lake.admin.ok(DELETE, json!({ "older_than_days": 3650 })).await;
    lake.assert_deleted_and_logged().await;
}

#[tokio::test]
async fn a_deleting_call_that_loses_its_client_still_ends_and_is_logged() {
    let lake = Lake::new("").await;
    let (arrived, gate) = lake.hold_deletes();
    let mut client = TcpStream::connect(&lake.server.url["http://".len()..]).await.unwrap();
    let token = lake.admin.token.as_ref().unwrap();
    let request =
        format!("POST /api/v1{LIST}/delete HTTP/1.1\r\nHost: h\r\nAuthorization: Bearer {token}\r\n\r\n");
    client.write_all(request.as_bytes()).await.unwrap();
    arrived.acquire().await.unwrap().forget();
    client.shutdown().await.unwrap();
    // The server has dropped the request once it closes its side, with no reply.
    assert_eq!(tokio::io::copy(&mut client, &mut tokio::io::sink()).await.unwrap(), 0);
    gate.close();
    lake.assert_deleted_and_logged().await;
}

#[tokio::test]
async fn sigterm_stops_accepting_and_drains_the_call_under_way() {
    let mut lake = Lake::new("").await;
    let (arrived, gate) = lake.hold_deletes();
    let address = lake.server.url["http://".len()..].to_owned();
    let _silent = TcpStream::connect(&address).await.unwrap();
    let call = tokio::spawn(Answer::to(lake.admin.request(DELETE)));
    arrived.acquire().await.unwrap().forget();
    lake.server.process.signal(Signal::TERM);
    eventually("the port is closed", async || TcpStream::connect(&address).await.err()).await;
    assert!(lake.server.process.is_alive());
    gate.close();
    assert_eq!(call.await.unwrap().ok()["locations"][0]["deleted"], true);
    assert_eq!(lake.server.process.wait().await, Some(0));
    lake.assert_deleted_and_logged().await;
}

#[tokio::test]
async fn a_listing_that_reaches_its_time_limit_goes_on_from_next() {
    let lake = Lake::new("--request-timeout 6s").await;
    lake.place.put_many(["a/t", "z/t"].map(file), "data").await;
    // Looking into the first namespace uses up a listing's third of the request's time.
    lake.proxy.decide(async |request| {
        if request.query("prefix").is_some_and(|prefix| prefix == "managed/a/") {
            tokio::time::sleep(std::time::Duration::from_secs(2)).await;
        }
        Fate::Pass
    });
    let first = lake.admin.get(LIST).await;
    assert_eq!(first["complete"], false);
    lake.proxy.pass_all();
    let (mut page, mut found) = (first, Vec::new());
    loop {
        found.extend(page["locations"].as_array().unwrap().iter().map(|found| found["location"].clone()));
        let Some(next) = page["next"].as_str() else { break };
        page = Answer::to(lake.admin.request(&format!("GET {LIST}")).query(&[("after", next)])).await.ok();
    }
    assert_eq!(page["complete"], true);
    assert_eq!(found, ["a/t", "orphan", "z/t"].map(|name| table_directory(name, 1)));
}

#[tokio::test]
async fn storage_that_refuses_or_does_not_answer_is_503() {
    let lake = Lake::new("--request-timeout 3s").await;
    lake.proxy.decide(
        async |request| if request.is_delete() { Fate::error(403, "AccessDenied") } else { Fate::Pass },
    );
    let refused = lake.admin.send(DELETE, Value::Null).await;
    assert_eq!((refused.status, &refused.body["transient"]), (503, &json!(false)), "{refused:?}");
    lake.proxy.decide(async |_| Fate::Stall);
    lake.admin.send(&format!("GET {LIST}"), Value::Null).await.refused(503, "more than 3 seconds");
    assert_eq!(lake.place.keys().await.len(), 2);
}
