//! Times the release binary beside its peers, on the same data, and checks what survives each run.

#![allow(clippy::disallowed_methods, reason = "the benchmark clears away its own data")]

mod baseline;
mod bill;
mod bucket;
mod console;
mod data;
mod disk;
mod figures;
mod growth;
#[path = "../tests/harness/mod.rs"]
pub mod harness;
mod iceberg;
mod imitation;
mod names;
mod references;
mod service;
mod uploads;

use harness::instance::Instance;
use harness::launcher::Postgres;
use harness::servers::{fresh_database_on, fresh_dir};

pub struct Bench {
    /// It syncs its commits, as one in production would.
    postgres: Postgres,
    pub rounds: usize,
}

impl Bench {
    pub async fn instance(&self) -> Instance {
        Instance::on(fresh_database_on(&self.postgres).await).await
    }

    /// An installation of the binary that `scripts/bench` builds from the first release's commit.
    pub async fn first_release(&self) -> Instance {
        let binary = std::env::var("FIRST_RELEASE").expect("scripts/bench sets FIRST_RELEASE");
        let offcut = Instance::unmigrated(binary.into(), fresh_database_on(&self.postgres).await);
        offcut.ok("migrate").await;
        offcut
    }
}

#[tokio::main]
async fn main() {
    let chosen: Vec<String> = std::env::args().skip(1).filter(|argument| argument != "--bench").collect();
    let rounds = std::env::var("ROUNDS").map_or(3, |rounds| rounds.parse().expect("ROUNDS is a number"));
    let bench = &Bench { postgres: Postgres::start(&fresh_dir(), true).unwrap(), rounds };
    macro_rules! rows {
        ($($name:literal => $row:path),* $(,)?) => {
            let names = [$($name),*];
            assert!(chosen.iter().all(|name| names.contains(&name.as_str())), "the rows are {names:?}");
            $(if chosen.is_empty() || chosen.iter().any(|name| name == $name) { $row(bench).await })*
        };
    }
    rows! {
        "disk" => disk::delete_and_list,
        "s3" => bucket::orphans,
        "minio" => bucket::orphans_on_minio,
        "nightly" => bucket::nightly,
        "first" => disk::first_cleanup,
        "undo" => disk::undo,
        "sites" => disk::more_sites,
        "directories" => disk::more_directories,
        "million" => bucket::million_keys,
        "listing" => imitation::listing,
        "night" => imitation::large_night,
        "site" => growth::larger_site,
        "listed" => growth::more_listed_files,
        "environments" => growth::more_sources,
        "chain" => names::long_chain,
        "references" => references::plan,
        "uploads" => uploads::millions,
        "django" => uploads::beside_django_unused_media,
        "iceberg" => iceberg::plan,
        "names" => names::million,
        "workers" => service::workers,
        "claims" => service::claims,
        "bill" => bill::compare,
        "console" => console::pages,
        "wake" => service::wake,
        "request" => service::request,
    }
}
