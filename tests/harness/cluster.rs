//! Copies of a database and of a whole cluster, made with Postgres's own tools.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, lchown};
use std::path::{Path, PathBuf};

use sqlx::{Connection, PgConnection};
use tempfile::TempDir;
use tokio::process::Command;

use super::instance::{eventually, outcome};
use super::launcher::Postgres;
use super::launcher::home::free_port;
use super::servers::{fresh_dir, program};

/// A program of the installation that the servers run from.
fn tool(name: &str) -> Command {
    let mut command = Command::new(programs().join(name));
    command.env_clear().env("LC_ALL", "C").env("PATH", std::env::var("PATH").unwrap()).kill_on_drop(true);
    command
}

fn programs() -> PathBuf {
    program("initdb").unwrap().canonicalize().unwrap().parent().unwrap().into()
}

async fn succeed(command: Command) {
    let outcome = outcome(command).await;
    assert_eq!(outcome.code, 0, "{}{}", outcome.stdout, outcome.stderr);
}

/// A file that `pg_dump` wrote.
pub struct Dump(PathBuf);

impl Dump {
    pub async fn of(url: &str) -> Self {
        let (file, mut dump) = (fresh_dir().join("catalog.dump"), tool("pg_dump"));
        dump.args(["--format=custom", "--dbname", url, "--file"]).arg(&file);
        succeed(dump).await;
        Self(file)
    }

    /// `flags` are those of `pg_restore`.
    pub async fn restore(&self, url: &str, flags: &[&str]) {
        let mut restore = tool("pg_restore");
        restore.args(["--no-owner", "--dbname", url]).args(flags).arg(&self.0);
        succeed(restore).await;
    }
}

/// A private Postgres whose files the test can reach.
pub struct Cluster {
    // Declared first, so that the server has stopped before its files go.
    pub server: Postgres,
    home: TempDir,
}

/// The account that Postgres runs as has to walk to the directory.
fn open_directory() -> TempDir {
    tempfile::Builder::new().prefix("cluster-").permissions(Permissions::from_mode(0o755)).tempdir().unwrap()
}

fn give(path: &Path, owner: &fs::Metadata) {
    lchown(path, Some(owner.uid()), Some(owner.gid())).unwrap();
    for entry in fs::read_dir(path).into_iter().flatten() {
        give(&entry.unwrap().path(), owner);
    }
}

impl Cluster {
    pub fn new() -> Self {
        Self::start(open_directory())
    }

    fn start(home: TempDir) -> Self {
        Self { server: Postgres::start(home.path(), false).unwrap(), home }
    }

    fn data(&self) -> PathBuf {
        self.home.path().join("postgres/cluster")
    }

    /// A home for another cluster with the same password.
    fn sibling(&self) -> TempDir {
        let home = open_directory();
        fs::copy(self.home.path().join("postgres.password"), home.path().join("postgres.password")).unwrap();
        home
    }

    async fn base_backup(&self, flags: &[&str]) -> TempDir {
        let (home, mut backup) = (self.sibling(), tool("pg_basebackup"));
        backup.args(["--checkpoint=fast", "--no-sync", "--dbname", &self.server.url()]).args(flags);
        backup.arg("--pgdata").arg(home.path().join("postgres/cluster"));
        succeed(backup).await;
        give(&home.path().join("postgres"), &fs::metadata(self.data()).unwrap());
        home
    }

    /// A physical copy that goes its own way from now, as a restored snapshot does.
    pub async fn snapshot(&self) -> Self {
        Self::start(self.base_backup(&[]).await)
    }

    /// Starts a streaming replica, lets it catch up, stops this server and promotes the replica.
    pub async fn fail_over(&mut self) -> Self {
        let (home, port) = (self.base_backup(&["--write-recovery-conf"]).await, free_port().unwrap());
        fs::write(home.path().join("postgres.port"), port.to_string()).unwrap();
        let mut url = reqwest::Url::parse(&self.server.url()).unwrap();
        url.set_port(Some(port)).unwrap();
        // A server counts as started once it accepts writes, which a replica does only after its promotion.
        let starting = tokio::task::spawn_blocking(|| Self::start(home));
        let mut replica =
            eventually("the replica answers", async || PgConnection::connect(url.as_str()).await.ok()).await;
        let streams = "SELECT EXISTS (SELECT FROM pg_stat_wal_receiver WHERE status = 'streaming')";
        let is_streaming = async || {
            sqlx::query_scalar::<_, bool>(streams).fetch_one(&mut replica).await.unwrap().then_some(())
        };
        eventually("the replica streams", is_streaming).await;
        self.server.stop();
        sqlx::query("SELECT pg_promote()").execute(&mut replica).await.unwrap();
        starting.await.unwrap()
    }

    /// Moves the data to a new cluster with `pg_upgrade`, which works in the same way between equal versions.
    pub async fn upgrade(mut self) -> Self {
        let mut new = Self::start(self.sibling());
        self.server.stop();
        new.server.stop();
        let (owner, mut upgrade) = (fs::metadata(self.data()).unwrap(), tool("pg_upgrade"));
        upgrade.arg("--username=offcut").arg("--old-bindir").arg(programs());
        upgrade.arg("--old-datadir").arg(self.data()).arg("--new-datadir").arg(new.data());
        upgrade.env("PGPASSWORD", fs::read_to_string(self.home.path().join("postgres.password")).unwrap());
        upgrade.current_dir(new.home.path().join("postgres")).uid(owner.uid()).gid(owner.gid());
        succeed(upgrade).await;
        new.server.restart().unwrap();
        new
    }
}

impl Default for Cluster {
    fn default() -> Self {
        Self::new()
    }
}
