//! How long the console's pages take with a million backups.

use std::time::{Duration, Instant};

use reqwest::header::{COOKIE, SET_COOKIE};
use reqwest::redirect::Policy;
use reqwest::{Client, Response};

use crate::figures::{Row, Sample};
use crate::harness::instance::Instance;
use crate::harness::place::Place;
use crate::{Bench, data};

const SITES: usize = 10_000;
const NIGHTS: usize = 100;
/// These sites' archives are in the bucket. They have had a usual night, and the brake holds their next run.
const STORED_SITES: usize = 10;
const LIMIT: Duration = Duration::from_millis(500);

/// The other sites' records, made in SQL to save an import's time, and an entry of the log for each.
const FILL: [&str; 5] = [
    "INSERT INTO sites (environment_id, name, policy)
     SELECT id, 'site-' || n, 'long' FROM environments, generate_series(STORED_SITES, SITES - 1) n",
    "INSERT INTO backups (environment_id, site_id, location, taken_at, status, bytes)
     SELECT e.id, s.id, root || 'backups/' || s.name || '/' || 1000 - n || '.tar',
         now() - n * interval '1 day', 'done', 1e9
     FROM environments e, sites s, generate_series(0, NIGHTS - 1) n WHERE policy = 'long' ORDER BY s.name, n DESC",
    "INSERT INTO uses (reading, owner, environment_id, kind, linked, location)
     SELECT replace(model.reading, 'site-0/1000.tar', split_part(b.location, '/backups/', 2)), b.id, b.environment_id,
         'backup', false, b.location
     FROM backups b JOIN sites s ON s.id = b.site_id,
         (SELECT reading FROM uses WHERE kind = 'backup' AND location LIKE '%/site-0/1000.tar') model
     WHERE policy = 'long'",
    "INSERT INTO audit (event, environment_id, environment, principal, detail)
     SELECT 'LOCATION_DELETED', environment_id, 'prod', 'scheduler', jsonb_build_object('location', location || '.old')
     FROM backups",
    "VACUUM ANALYZE",
];

/// Gives the usual run and the held one.
async fn fill(offcut: &Instance, place: &Place) -> [String; 2] {
    place.put_many(data::archives(STORED_SITES, NIGHTS), "x").await;
    offcut.ok(&format!("policy set long --keep-within {}d", NIGHTS * 2)).await;
    offcut.ok(&format!("policy set nightly --keep-within {}d", NIGHTS - 20)).await;
    data::export(offcut, STORED_SITES, 0..NIGHTS, &["nightly"]);
    offcut.ok("backup import prod backups.csv").await;
    let usual = offcut.json("run prod --inline --yes").await;
    offcut.ok("policy set nightly --keep-within 5d --yes").await;
    let held = offcut.exits(3, "run prod --inline --yes --output json").await.json();

    let catalog = offcut.catalog().await;
    for statement in FILL {
        let numbers = [("STORED_SITES", STORED_SITES), ("SITES", SITES), ("NIGHTS", NIGHTS)];
        let text =
            numbers.iter().fold(statement.to_owned(), |text, (name, n)| text.replace(name, &n.to_string()));
        sqlx::raw_sql(sqlx::AssertSqlSafe(text)).execute(catalog.pool()).await.unwrap();
    }
    assert!(offcut.count("SELECT count(*) FROM backups").await >= 999_000);
    [usual, held].map(|run| format!("/runs/{}", run["id"].as_str().unwrap()))
}

fn cookie(response: &Response) -> String {
    response.headers()[SET_COOKIE].to_str().unwrap().split(';').next().unwrap().into()
}

/// Gives the session's cookie.
async fn sign_in(offcut: &Instance, url: &str) -> String {
    let client = Client::builder().no_proxy().redirect(Policy::none()).build().unwrap();
    let (address, token) = (format!("{url}/sign-in"), offcut.ok("token create bench --role admin").await);
    let key = cookie(&client.get(&address).send().await.unwrap());
    let form = format!("token={}&form_key={}", token.trim(), key.split_once('=').unwrap().1);
    cookie(&client.post(address).header(COOKIE, key).body(form).send().await.unwrap())
}

pub async fn pages(bench: &Bench) {
    let (offcut, place) = (bench.instance().await, Place::minio().await);
    offcut.create("prod", &place, "--trash 7d --mode enforce").await;
    let [usual, held] = fill(&offcut, &place).await;
    let server = offcut.service("serve --listen 127.0.0.1:0").await;
    let url = server.log().split_whitespace().find(|word| word.starts_with("http://")).unwrap().to_owned();
    let (session, client) = (sign_in(&offcut, &url).await, Client::builder().no_proxy().build().unwrap());

    // Each page, with some words of its finished form.
    let pages = [
        ("Home", "/", "With cleanup"),
        ("Runs", "/environments/prod/runs", "Held"),
        ("An ended run", &usual, "can be undone"),
        ("Sites", "/environments/prod/sites", "site-1000"),
        ("A site", "/environments/prod/site?name=site-5", "Backups of"),
        ("Search for sites", "/search?q=site-99", "site-990"),
        ("Search for a path", "/search?q=backups/site-5000/990.tar", "Stays until"),
        ("Leftovers", "/environments/prod/leftovers", "No leftovers"),
        ("Trash", "/environments/prod/trash", "Restore the chosen"),
        ("Policies", "/policies", "9,990"),
        ("Audit log", "/audit", "Next page"),
        ("Audit log of a run", &format!("/audit?run={}", &usual["/runs/".len()..]), "Run ended"),
        ("A policy's preview", "/policy?name=long&keep_within=90d&preview=1", "Save, and expire 99,900"),
        ("Undoing", &format!("{usual}/undo"), "Bring back 200"),
        ("Retiring", "/environments/prod/site/retire?name=site-5000", "delete 100 backups"),
        ("The plan", "/environments/prod/plan", "Run now: delete 750"),
        ("A held run", &held, "Approve: delete 750"),
    ];
    let mut answers =
        Row::new("The slowest answer to each opening of a page of the console, with a million backups");
    let mut wholes = Row::new("Until the same pages are complete, where progress is shown first");
    let mut slowest_of_all = Duration::ZERO;
    for (name, address, words) in pages {
        for _ in 0..bench.rounds {
            let (opened, mut slowest) = (Instant::now(), Duration::ZERO);
            let page = loop {
                let (asked, request) =
                    (Instant::now(), client.get(format!("{url}{address}")).header(COOKIE, &session));
                let page = request.send().await.unwrap().error_for_status().unwrap().text().await.unwrap();
                slowest = slowest.max(asked.elapsed());
                if !page.contains("data-live") {
                    break page;
                }
                assert!(page.contains("<progress"), "{name} shows no progress");
            };
            assert!(page.contains(words), "{name} does not say {words:?}: {page}");
            answers.add(name, Sample { seconds: slowest.as_secs_f64(), ..Sample::default() });
            wholes.add(name, Sample { seconds: opened.elapsed().as_secs_f64(), ..Sample::default() });
            slowest_of_all = slowest_of_all.max(slowest);
        }
    }
    assert!(slowest_of_all < LIMIT, "an answer took {slowest_of_all:?}");
}
