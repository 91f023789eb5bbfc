//! Backups that real tools made are pruned, and then restored or checked by the same tools.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

use crate::harness::instance::binary;
use crate::harness::launcher::Postgres;
use crate::harness::launcher::process::Process;
use crate::harness::servers::{fresh_dir, program};

/// A folder `backups` to prune, with room beside it for data and restores.
struct Workshop(PathBuf);

impl Workshop {
    fn new() -> Self {
        let workshop = Self(fresh_dir());
        workshop.sh("mkdir backups data");
        workshop
    }

    /// Runs a shell script that must succeed, and gives what it printed.
    #[track_caller]
    fn sh(&self, script: &str) -> String {
        let mut shell = Command::new("bash");
        let ran = shell.args(["-ec", script]).current_dir(&self.0).env("HOME", &self.0).output().unwrap();
        let [stdout, stderr] = [&ran.stdout, &ran.stderr].map(|bytes| String::from_utf8_lossy(bytes));
        assert!(ran.status.success(), "{script}\n{stdout}\n{stderr}");
        stdout.trim().to_owned()
    }

    fn prune(&self, rules: &str) -> Value {
        let offcut = binary().display().to_string();
        serde_json::from_str(
            &self.sh(&format!("'{offcut}' prune backups {rules} --delete --yes --output json")),
        )
        .unwrap()
    }

    /// Changes the data as one day would, and keeps a copy of the result as `day-N`.
    fn live_a_day(&self, day: u32) {
        self.sh(&format!(
            "seq {day} 2000 > data/new-{day}; echo {day} >> data/journal; rm -f data/new-{}; cp -a data day-{day}",
            day.saturating_sub(2)
        ));
    }

    /// Prunes a repository beside two dumps, of which only the older may go.
    #[track_caller]
    fn prune_beside_dumps(&self) -> String {
        self.sh("echo 1 > backups/db-2025-03-01.sql; echo 2 > backups/db-2025-03-02.sql");
        let pruned = self.prune("--keep-last 1");
        assert_eq!(self.sh("cd backups; echo db-*"), "db-2025-03-02.sql");
        assert_eq!(pruned["files_deleted"], 1, "{pruned:#}");
        pruned["warnings"].to_string()
    }

    fn backups(&self) -> Vec<String> {
        self.sh("ls backups").lines().map(String::from).collect()
    }
}

#[test]
fn every_kept_point_of_gnu_tar_chains_restores() {
    let workshop = Workshop::new();
    for day in 1..=11 {
        workshop.live_a_day(day);
        let (kind, reset) = if day % 4 == 1 { ("full", "rm -f backups/home.snar") } else { ("incr", ":") };
        workshop.sh(&format!(
            "{reset}; tar -g backups/home.snar -czf backups/home-2025-03-{day:02}-{kind}.tar.gz data"
        ));
    }
    workshop.prune("--keep-last 3");
    let kept = Vec::from_iter(workshop.backups().into_iter().filter(|name| name.ends_with(".gz")));
    let days = Vec::from_iter(kept.iter().map(|name| name[13..15].parse::<u32>().unwrap()));
    assert_eq!(days, [1, 5, 6, 7, 8, 9, 10, 11]);
    for (name, day) in kept.iter().zip(days) {
        let reset = if name.contains("full") { "rm -rf restored; mkdir restored" } else { ":" };
        workshop.sh(&format!(
            "{reset}; tar -g /dev/null -C restored -xzf backups/{name}; diff -r restored/data day-{day}"
        ));
    }
}

/// A MariaDB on a data directory of the workshop, which only its own socket reaches.
fn mariadb(workshop: &Workshop, data: &str) -> Process {
    let mut server = Command::new(program("mariadbd").unwrap());
    server.args(["--no-defaults", "--skip-networking", "--innodb-log-file-size=8M"]);
    server.args(rustix::process::geteuid().is_root().then_some("--user=root"));
    server.arg(format!("--datadir={}", workshop.0.join(data).display())).arg("--socket=../socket");
    let started = Process::spawn("MariaDB", &server, "TERM", &workshop.0.join("server.log")).unwrap();
    let socket = workshop.0.join("socket");
    started.ready_when(|_| std::os::unix::net::UnixStream::connect(&socket).is_ok()).unwrap()
}

#[test]
fn every_kept_point_of_mariadb_backup_chains_restores() {
    let workshop = Workshop::new();
    let sql =
        |statement: &str| workshop.sh(&format!("mariadb --no-defaults -u root -S socket -Ne '{statement}'"));
    workshop
        .sh("mariadb-install-db --no-defaults --datadir=$PWD/data --skip-test-db --innodb-log-file-size=8M \
         --auth-root-authentication-method=normal");
    let server = mariadb(&workshop, "data");
    sql("CREATE DATABASE shop; CREATE TABLE shop.days (day int PRIMARY KEY)");
    // The names do not say which backups are increments, so only their files can.
    for day in 1..=5 {
        sql(&format!("INSERT INTO shop.days VALUES ({day})"));
        let base = format!("--incremental-basedir=$PWD/backups/2025-03-0{}", day - 1);
        let base = if matches!(day, 1 | 3) { "" } else { &base };
        workshop.sh(&format!("mariadb-backup --no-defaults --backup -u root -S $PWD/socket --target-dir=$PWD/backups/2025-03-0{day} {base}"));
    }
    drop(server);

    workshop.prune("--keep-last 1");
    assert_eq!(workshop.backups(), ["2025-03-03", "2025-03-04", "2025-03-05"]);
    let prepare = "mariadb-backup --no-defaults --prepare --target-dir=$PWD/prepared";
    for (day, rows) in [(3, "1,2,3"), (4, "1,2,3,4"), (5, "1,2,3,4,5")] {
        workshop.sh(&match day {
            3 => format!("cp -a backups/2025-03-03 prepared; {prepare}"),
            _ => format!("{prepare} --incremental-dir=$PWD/backups/2025-03-0{day}"),
        });
        workshop.sh("rm -rf restored; cp -a prepared restored");
        let _server = mariadb(&workshop, "restored");
        assert_eq!(sql("SELECT group_concat(day ORDER BY day) FROM shop.days"), rows);
    }
}

#[test]
fn duplicity_still_verifies_every_point() {
    let workshop = Workshop::new();
    let duplicity = "duplicity --no-encryption --archive-dir=cache";
    let time = |day: u32| 1_740_794_400 + day * 86_400;
    for day in 1..=5 {
        workshop.live_a_day(day);
        let kind = if matches!(day, 1 | 4) { "full" } else { "incremental" };
        // Duplicity sees a change only by a file's time, to the second.
        workshop.sh(&format!(
            "touch -d @{0} data/journal; {duplicity} {kind} --current-time={0} data file://backups",
            time(day)
        ));
    }
    workshop.prune_beside_dumps();
    workshop.sh(&format!("rm -r cache; {duplicity} verify --compare-data file://backups data"));
    for day in 1..=5 {
        workshop.sh(&format!(
            "{duplicity} restore -t {} file://backups as-of-{day}; diff -r as-of-{day} day-{day}",
            time(day)
        ));
    }
}

#[test]
fn rdiff_backup_still_verifies_every_point() {
    let workshop = Workshop::new();
    let time = |day: u32| 1_740_794_400 + day * 86_400;
    for day in 1..=4 {
        workshop.live_a_day(day);
        workshop.sh(&format!("rdiff-backup --current-time {} backup data backups/mirror", time(day)));
    }
    assert!(workshop.prune_beside_dumps().contains("rdiff-backup remove increments"));
    for day in 1..=4 {
        workshop.sh(&format!(
            "rdiff-backup verify --at {0} backups/mirror
             rdiff-backup restore --at {0} backups/mirror as-of-{day}; diff -r as-of-{day} day-{day}",
            time(day)
        ));
    }
}

#[test]
fn restic_still_passes_its_check() {
    let workshop = Workshop::new();
    let restic = "RESTIC_PASSWORD=dummy restic --no-cache -r backups/restic";
    workshop.sh(&format!("{restic} init"));
    for day in 1..=2 {
        workshop.live_a_day(day);
        workshop.sh(&format!("{restic} backup data"));
    }
    assert!(workshop.prune_beside_dumps().contains("restic forget"));
    // By modification time, even names with no date could expire.
    workshop.sh("find backups/restic -type f -exec touch -d 2020-01-01 {} +");
    assert_eq!(workshop.prune("--policy express --time-from mtime")["files_deleted"], 0);
    workshop.sh(&format!(
        "{restic} check --read-data; {restic} restore latest -t restored; diff -r restored/data day-2"
    ));
}

fn cluster_in(directory: &Path) -> Option<PathBuf> {
    let mut inside = fs::read_dir(directory).ok()?.map(|entry| entry.unwrap().path());
    inside.find_map(|path| if path.join("PG_VERSION").exists() { Some(path) } else { cluster_in(&path) })
}

#[test]
fn pgbackrest_still_verifies_and_restores() {
    let (workshop, home) = (Workshop::new(), fresh_dir());
    Postgres::start(&home, false).unwrap().stop();
    let cluster = cluster_in(&home).unwrap();
    workshop.sh(
        "printf '[global]\nrepo1-path=%s\nlock-path=%s\nlog-level-file=off\ncompress-type=none\nrepo1-bundle=y\n' \
         $PWD/backups/pg $PWD/locks > pg.conf",
    );
    let pgbackrest = "pgbackrest --config=$PWD/pg.conf --stanza=main";
    let offline = format!("{pgbackrest} --no-online --pg1-path={}", cluster.display());
    workshop.sh(&format!("{offline} stanza-create"));
    for (day, kind) in ["full", "incr", "full", "diff", "incr"].into_iter().enumerate() {
        fs::write(cluster.join(format!("day-{day}")), kind).unwrap();
        workshop.sh(&format!("{offline} --type={kind} backup"));
    }
    assert!(workshop.prune_beside_dumps().contains("pgbackrest expire"));
    let verified = workshop.sh(&format!("{pgbackrest} verify --output=text --verbose"));
    assert_eq!(verified.matches("status: valid").count(), 5, "{verified}");
    workshop.sh(&format!("mkdir restored; {pgbackrest} --pg1-path=$PWD/restored restore"));
    assert_eq!(workshop.sh("cd restored; cat day-*"), "fullincrfulldiffincr");
}
