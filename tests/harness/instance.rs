//! One Offcut installation for one test: its own database and Redis, used through the built binary.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant};

use offcut_shared::catalog::Catalog;
use offcut_shared::protocol::environment::Environment;
use offcut_shared::records::environments;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use sqlx::postgres::PgConnectOptions;
use sqlx::{AssertSqlSafe, ConnectOptions, Connection, PgConnection};
use tokio::process::{Child, Command};

use super::launcher::Redis;
use super::place::Place;
use super::servers::{fresh_catalog, fresh_dir, fresh_name, private_redis};

/// Only a broken test waits this long. One wait may cover a script of hundreds of commands, which takes several
/// minutes on a slow machine while the campaign's processes have most of it. This stays below the catalog's
/// statement timeout, so that the timeout cannot hide a hang.
const PATIENCE: Duration = Duration::from_secs(8 * 60);

/// Polls until `check` gives something.
pub async fn eventually<T>(what: &str, mut check: impl AsyncFnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        if let Some(found) = check().await {
            return found;
        }
        assert!(began.elapsed() < PATIENCE, "gave up waiting until {what}");
        tokio::time::sleep(Duration::from_millis(20).max(began.elapsed() / 20)).await;
    }
}

/// The program under test: the one that cargo built, unless `OFFCUT_TEST_BINARY` names another.
pub fn binary() -> PathBuf {
    std::env::var_os("OFFCUT_TEST_BINARY").unwrap_or(env!("CARGO_BIN_EXE_offcut").into()).into()
}

pub struct Instance {
    pub database_url: String,
    /// The working directory of every command.
    pub dir: PathBuf,
    binary: PathBuf,
    redis: OnceLock<Mutex<Redis>>,
    variables: Mutex<BTreeMap<String, String>>,
}

#[derive(Debug)]
pub struct Outcome {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:#?}"))
    }
}

impl Instance {
    /// Migrated, and with no Redis until [`Self::redis`] or [`Self::service`] needs one.
    pub async fn new() -> Self {
        Self::unmigrated(binary(), fresh_catalog().await)
    }

    pub async fn on(database_url: String) -> Self {
        offcut_shared::catalog::schema::migrate(&database_url).await.unwrap();
        Self::unmigrated(binary(), database_url)
    }

    /// An installation of any release. The binary's name is `offcut`.
    pub fn unmigrated(binary: PathBuf, database_url: String) -> Self {
        let variables = BTreeMap::from([("OFFCUT_DATABASE_URL".to_owned(), database_url.clone())]).into();
        Self { database_url, dir: fresh_dir(), binary, redis: OnceLock::new(), variables }
    }

    /// The same settings on another database, which is not migrated, and with a Redis of its own.
    pub fn on_copy(&self, database_url: String) -> Self {
        let mut variables = self.variables.lock().unwrap().clone();
        variables.remove("OFFCUT_REDIS_URL");
        variables.insert("OFFCUT_DATABASE_URL".into(), database_url.clone());
        Self { variables: variables.into(), ..Self::unmigrated(self.binary.clone(), database_url) }
    }

    /// A machine with the same working directory, which knows nothing but a server's URL and a token.
    pub fn through(&self, url: &str, token: &str) -> Self {
        let variables =
            [("OFFCUT_URL", url), ("OFFCUT_TOKEN", token)].map(|(name, value)| (name.into(), value.into()));
        let variables = BTreeMap::from(variables).into();
        Self {
            database_url: self.database_url.clone(),
            dir: self.dir.clone(),
            binary: self.binary.clone(),
            redis: OnceLock::new(),
            variables,
        }
    }

    /// Starts the REST server, and gives its URL.
    pub async fn serve(&self, flags: &str) -> (Running, String) {
        let process = self.spawn(&format!("serve --listen 127.0.0.1:0 {flags}"));
        process.logs("is running").await;
        let url = process.log().split_whitespace().find(|word| word.starts_with("http://")).unwrap().into();
        (process, url)
    }

    /// Sets a variable for every later command.
    pub fn set(&self, name: &str, value: &str) {
        self.variables.lock().unwrap().insert(name.into(), value.into());
    }

    pub fn redis(&self) -> &Mutex<Redis> {
        self.redis.get_or_init(|| {
            let redis = private_redis();
            self.set("OFFCUT_REDIS_URL", &redis.url());
            redis.into()
        })
    }

    /// A program that sees nothing of this machine's settings but its `PATH`, with `offcut` first on it.
    pub fn program(&self, program: &str) -> Command {
        let path = format!("{}:{}", self.binary.parent().unwrap().display(), std::env::var("PATH").unwrap());
        let mut command = Command::new(program);
        command
            .env_clear()
            .env("PATH", path)
            .env("HOME", &self.dir)
            .envs(self.variables.lock().unwrap().iter());
        command.current_dir(&self.dir).stdin(Stdio::null()).kill_on_drop(true);
        command
    }

    /// `line` is split as a shell would, with no expansion.
    pub fn command(&self, line: &str) -> Command {
        let mut command = self.program(self.binary.to_str().unwrap());
        command.args(shlex::split(line).unwrap());
        command
    }

    pub async fn attempt(&self, line: &str) -> Outcome {
        outcome(self.command(line)).await
    }

    pub async fn exits(&self, code: i32, line: &str) -> Outcome {
        let outcome = self.attempt(line).await;
        assert_eq!(outcome.code, code, "offcut {line}\n{}{}", outcome.stdout, outcome.stderr);
        outcome
    }

    /// Standard output of a command that must succeed.
    pub async fn ok(&self, line: &str) -> String {
        self.exits(0, line).await.stdout
    }

    pub async fn json(&self, line: &str) -> Value {
        self.exits(0, &format!("{line} --output json")).await.json()
    }

    pub async fn list(&self, line: &str) -> Vec<Value> {
        self.json(line).await.as_array().unwrap().clone()
    }

    /// Asserts the exit status, and that standard error names the cause.
    pub async fn fails(&self, code: i32, line: &str, cause: &str) {
        let stderr = self.exits(code, line).await.stderr;
        assert!(stderr.contains(cause), "offcut {line} did not say {cause:?}: {stderr}");
    }

    /// Creates an environment with no schedule on the whole of a place.
    pub async fn create(&self, name: &str, place: &Place, flags: &str) {
        self.create_at(name, place, &place.root(), place.options(), flags).await;
    }

    pub async fn create_at(
        &self,
        name: &str,
        place: &Place,
        root: &str,
        options: BTreeMap<String, String>,
        flags: &str,
    ) {
        self.variables.lock().unwrap().extend(place.env());
        let options: String =
            options.iter().map(|(key, value)| format!(" --option '{key}={value}'")).collect();
        let schedule = if flags.contains("--schedule") { "" } else { "--schedule off" };
        self.ok(&format!("env create {name} --root '{root}'{options} {schedule} {flags}")).await;
    }

    /// The command line that runs one of the tests' Python scripts, which is named by its path under `tests/`.
    pub fn python_line(line: &str) -> String {
        format!("python {}/../tests/{line}", env!("CARGO_MANIFEST_DIR"))
    }

    pub fn python_command(&self, line: &str) -> Command {
        let mut python = self.program("python");
        python
            .args(&shlex::split(&Self::python_line(line)).unwrap()[1..])
            .env("AWS_EC2_METADATA_DISABLED", "true");
        python
    }

    /// Standard output of such a script, which must succeed.
    pub async fn python(&self, line: &str) -> String {
        let ended = outcome(self.python_command(line)).await;
        assert_eq!(ended.code, 0, "{line}\n{}{}", ended.stdout, ended.stderr);
        ended.stdout
    }

    /// Ends the grace of every file that a search has found unused, if that is a week or less.
    pub async fn a_week_passes(&self) {
        let earlier = "UPDATE unused_files SET unused_since = unused_since - interval '8 days',
            grace_ends_at = grace_ends_at - interval '8 days'";
        self.count(&format!("WITH moved AS ({earlier}) SELECT 0::bigint")).await;
    }

    /// Starts a command in the background, with all its output in one log.
    pub fn spawn(&self, line: &str) -> Running {
        let log = self.dir.join(format!("{}.log", fresh_name()));
        let file = File::create(&log).unwrap();
        Running {
            child: self.command(line).stdout(file.try_clone().unwrap()).stderr(file).spawn().unwrap(),
            log,
        }
    }

    /// Starts a scheduler or a worker, and waits until it runs.
    pub async fn service(&self, line: &str) -> Running {
        self.redis();
        let running = self.spawn(line);
        running.logs("is running").await;
        running
    }

    /// Waits until a run is neither queued nor running.
    pub async fn ended(&self, run: &Value) -> Value {
        let (id, mut connection) = (run["id"].as_str().unwrap(), self.connect().await);
        let query = "SELECT state NOT IN ('queued', 'running') FROM runs WHERE id = $1::uuid";
        let has_ended = async || {
            sqlx::query_scalar::<_, bool>(query)
                .bind(id)
                .fetch_one(&mut connection)
                .await
                .unwrap()
                .then_some(())
        };
        eventually("the run has ended", has_ended).await;
        self.json(&format!("runs show {id}")).await
    }

    /// For calling the libraries in this process, and for looking at rows.
    pub async fn catalog(&self) -> Catalog {
        Catalog::open(&self.database_url, "60s".parse().unwrap(), 6).await.unwrap()
    }

    pub async fn environment(&self, name: &str) -> (Catalog, Environment) {
        let catalog = self.catalog().await;
        let environment = environments::get(&catalog, name).await.unwrap();
        (catalog, environment)
    }

    /// The one number that a query on the catalog gives.
    pub async fn count(&self, query: &str) -> i64 {
        let mut connection = self.connect().await;
        let count = sqlx::query_scalar(AssertSqlSafe(query)).fetch_one(&mut connection).await.unwrap();
        connection.close().await.unwrap();
        count
    }

    async fn connect(&self) -> PgConnection {
        let options: PgConnectOptions = self.database_url.parse().unwrap();
        options.options([("search_path", "offcut")]).connect().await.unwrap()
    }

    /// The files and bytes of all the audit log's deletions.
    pub async fn audited(&self) -> (u64, u64) {
        let entries = self.list("audit list --event LOCATION_DELETED").await;
        let sum = |field: &str| entries.iter().map(|entry| entry["detail"][field].as_u64().unwrap()).sum();
        (sum("files"), sum("bytes"))
    }
}

pub async fn outcome(mut command: Command) -> Outcome {
    let output = tokio::time::timeout(PATIENCE, command.output()).await;
    let output = output.unwrap_or_else(|_| panic!("{:?} did not end", command.as_std().get_args())).unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Outcome {
        code: output.status.code().unwrap_or(-1),
        stdout: text(output.stdout),
        stderr: text(output.stderr),
    }
}

/// Dropping it kills the process.
pub struct Running {
    child: Child,
    log: PathBuf,
}

impl Running {
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&std::fs::read(&self.log).unwrap()).into_owned()
    }

    /// Waits until the log holds this text.
    pub async fn logs(&self, text: &str) {
        eventually(&format!("the log says {text:?}"), async || self.log().contains(text).then_some(())).await;
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_raw(self.child.id().unwrap() as i32).unwrap(), signal).unwrap();
    }

    /// The most memory that it has had so far.
    pub fn peak_mb(&self) -> f64 {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.child.id().unwrap())).unwrap();
        let kibibytes = status.split("VmHWM:").nth(1).unwrap().split_whitespace().next().unwrap();
        kibibytes.parse::<f64>().unwrap() * 1024.0 / 1e6
    }

    pub fn is_alive(&mut self) -> bool {
        self.exit_status().is_none()
    }

    pub fn exit_status(&mut self) -> Option<std::process::ExitStatus> {
        self.child.try_wait().unwrap()
    }

    /// Waits for its exit status, which is `None` if a signal ended it.
    pub async fn wait(&mut self) -> Option<i32> {
        tokio::time::timeout(PATIENCE, self.child.wait())
            .await
            .expect("the process did not end")
            .unwrap()
            .code()
    }

    pub async fn kill(&mut self) {
        self.child.kill().await.unwrap();
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let log = self.log();
            eprintln!(
                "--- the end of a process's log\n{}",
                &log[log.ceil_char_boundary(log.len().saturating_sub(4000))..]
            );
        }
    }
}
