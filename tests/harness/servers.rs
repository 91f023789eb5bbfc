//! Real servers. A shared one starts at its first use; all go, with their files, when the tests end.

use std::fs;
use std::io::Write;
use std::net::{Ipv4Addr, TcpStream};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use sqlx::{AssertSqlSafe, Connection, MySqlConnection, PgConnection};
use tokio::sync::OnceCell;
use uuid::Uuid;

use super::garage::Garage;
use super::launcher::home::free_port;
use super::launcher::process::{Process, scratch_dir};
use super::launcher::{Postgres, Redis, programs};

/// Dummy credentials for MinIO and Garage, in the shape that Garage demands.
pub const ACCESS_KEY: &str = "GK0123456789abcdef01234567";
pub const SECRET_KEY: &str = "00112233445566778899aabbccddeeff00112233445566778899aabbccddeeff";
pub const REGION: &str = "us-east-1";

const MYSQL_PASSWORD: &str = "dummy-mysql-password";

/// A name that no other test uses, fit for a database, a MySQL account, a bucket or a container.
pub fn fresh_name() -> String {
    format!("t{}", &Uuid::new_v4().simple().to_string()[..31])
}

/// A new empty directory, with no link in its path.
pub fn fresh_dir() -> PathBuf {
    static SCRATCH: LazyLock<PathBuf> = LazyLock::new(|| scratch_dir().unwrap().canonicalize().unwrap());
    let dir = SCRATCH.join(fresh_name());
    fs::create_dir(&dir).unwrap();
    dir
}

/// A Postgres that the test may stop and restart.
pub fn private_postgres() -> Postgres {
    Postgres::start(&fresh_dir(), false).unwrap()
}

/// A Redis that the test may empty, stop and restart.
pub fn private_redis() -> Redis {
    Redis::start(&fresh_dir()).unwrap()
}

/// The URL of a new empty database on the shared Postgres.
pub async fn fresh_database() -> String {
    fresh_database_on(shared_postgres()).await
}

/// The URL of a new catalog on the shared Postgres. Copying a migrated database costs a fraction of migrating one.
pub async fn fresh_catalog() -> String {
    static TEMPLATE: OnceCell<String> = OnceCell::const_new();
    let migrate = async || {
        let url = fresh_database().await;
        offcut_shared::catalog::schema::migrate(&url).await.unwrap();
        url
    };
    let url = copy_database(shared_postgres(), database_name(TEMPLATE.get_or_init(migrate).await)).await;
    // Offcut would otherwise see that the catalog is a copy, and delete nothing.
    execute(
        &url,
        "UPDATE offcut.identity SET database_oid = (SELECT database_oid FROM offcut.present_identity)",
    )
    .await;
    url
}

fn shared_postgres() -> &'static Postgres {
    static SERVER: LazyLock<Result<Postgres>> = LazyLock::new(|| {
        let server = Postgres::start(&fresh_dir(), false)?;
        make_signing_in_cheap(&server)?;
        // Autovacuum would visit the database of every finished test once a minute.
        psql(&server, &["ALTER SYSTEM SET autovacuum = off", "SELECT pg_reload_conf()"])?;
        Ok(server)
    });
    started(&SERVER)
}

/// Checking a password against its SCRAM hash costs the server more than most commands' statements do, and the
/// tests connect tens of thousands of times. So the busy servers keep an MD5 hash, and the others keep SCRAM.
pub fn make_signing_in_cheap(server: &Postgres) -> Result<()> {
    let url = reqwest::Url::parse(&server.url())?;
    let password = url.password().context("the server has no password")?;
    psql(
        server,
        &["SET password_encryption = md5", &format!("ALTER ROLE CURRENT_USER PASSWORD '{password}'")],
    )
}

fn psql(server: &Postgres, statements: &[&str]) -> Result<()> {
    let mut psql = Command::new(program("psql")?);
    psql.args(["-X", "--set=ON_ERROR_STOP=1", "--dbname", &server.url()]);
    let ended = psql.args(statements.iter().flat_map(|statement| ["--command", statement])).output()?;
    ensure!(ended.status.success(), "{}", String::from_utf8_lossy(&ended.stderr));
    Ok(())
}

pub async fn fresh_database_on(server: &Postgres) -> String {
    copy_database(server, "template1").await
}

async fn copy_database(server: &Postgres, template: &str) -> String {
    let (url, name) = (server.url(), fresh_name());
    execute(&url, &format!("CREATE DATABASE {name} TEMPLATE {template}")).await;
    format!("{}/{name}", url.strip_suffix("/postgres").unwrap())
}

/// Drops the database at `url`, even while others are connected to it. A benchmark drops each large catalog, so that
/// the next contender does not pay for its vacuum and its checkpoint.
pub async fn drop_database(url: &str) {
    let name = database_name(url);
    let admin = format!("{}postgres", url.strip_suffix(name).unwrap());
    execute(&admin, &format!("DROP DATABASE {name} WITH (FORCE)")).await;
}

pub async fn execute(url: &str, sql: &str) {
    let mut connection = PgConnection::connect(url).await.unwrap();
    sqlx::raw_sql(AssertSqlSafe(sql)).execute(&mut connection).await.unwrap();
    connection.close().await.unwrap();
}

fn database_name(url: &str) -> &str {
    url.rsplit('/').next().unwrap()
}

/// The URL of a new empty database on the shared MariaDB or, with `OFFCUT_TEST_MYSQL` set, on MySQL itself.
///
/// It adds the test's name to the file that `OFFCUT_TEST_LIST` names, so that `scripts/test` can run it on both.
pub async fn fresh_mysql_database() -> String {
    static SERVER: LazyLock<Result<Server>> =
        LazyLock::new(|| start_mysql(std::env::var_os("OFFCUT_TEST_MYSQL").is_none()));
    if let (Some(list), Some(test)) = (std::env::var_os("OFFCUT_TEST_LIST"), std::thread::current().name()) {
        fs::File::options()
            .append(true)
            .open(list)
            .unwrap()
            .write_all(format!("{test}\n").as_bytes())
            .unwrap();
    }
    let (port, name) = (started(&SERVER).port, fresh_name());
    let url = format!("mysql://tests:{MYSQL_PASSWORD}@127.0.0.1:{port}");
    let mut admin = MySqlConnection::connect(&url).await.unwrap();
    sqlx::raw_sql(AssertSqlSafe(format!("CREATE DATABASE {name}"))).execute(&mut admin).await.unwrap();
    admin.close().await.unwrap();
    format!("{url}/{name}")
}

/// The shared MinIO's address, as `http://127.0.0.1:PORT`.
pub fn minio() -> String {
    static SERVER: LazyLock<Result<Server>> = LazyLock::new(start_minio);
    started(&SERVER).endpoint()
}

/// The shared Garage's address.
pub fn garage() -> String {
    static SERVER: LazyLock<Result<Garage>> = LazyLock::new(Garage::start);
    started(&SERVER).endpoint()
}

/// The shared Azurite's address, without the account.
pub fn azurite() -> String {
    static SERVER: LazyLock<Result<Server>> = LazyLock::new(start_azurite);
    started(&SERVER).endpoint()
}

/// The address of the shared moto, an imitation of S3 that has all its storage classes.
pub fn moto() -> String {
    static SERVER: LazyLock<Result<Server>> = LazyLock::new(start_moto);
    started(&SERVER).endpoint()
}

/// The installed program of this name.
pub fn program(name: &str) -> Result<PathBuf> {
    let found = programs::find(&[name]).into_iter().next();
    found.with_context(|| format!("{name} is not installed; scripts/test installs it"))
}

/// Keeping the error lets every test that needs the server show why it did not start.
fn started<T>(server: &LazyLock<Result<T>>) -> &T {
    server.as_ref().unwrap_or_else(|error| panic!("{error:#}"))
}

pub struct Server {
    port: u16,
    _process: Process,
}

impl Server {
    /// Waits until the port answers. The data is thrown away, so there is no need of a clean stop.
    pub fn start(name: &str, command: &mut Command, dir: &Path, port: u16) -> Result<Self> {
        let process = Process::spawn(name, command.current_dir(dir), "KILL", &dir.join("server.log"))?
            .ready_when(|_| TcpStream::connect((Ipv4Addr::LOCALHOST, port)).is_ok())?;
        Ok(Self { port, _process: process })
    }

    fn endpoint(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }
}

fn start_minio() -> Result<Server> {
    let (dir, port) = (fresh_dir(), free_port()?);
    let mut minio = Command::new(program("minio")?);
    minio.args(["server", "--quiet", "--certs-dir=certs", &format!("--address=127.0.0.1:{port}"), "data"]);
    minio.envs([("MINIO_ROOT_USER", ACCESS_KEY), ("MINIO_ROOT_PASSWORD", SECRET_KEY)]);
    minio.envs(["MINIO_UPDATE", "MINIO_BROWSER", "MINIO_CALLHOME_ENABLE"].map(|switch| (switch, "off")));
    Server::start("MinIO", &mut minio, &dir, port)
}

fn start_azurite() -> Result<Server> {
    let port = free_port()?;
    let mut azurite = Command::new(program("azurite-blob")?);
    azurite.args(["--blobHost", "127.0.0.1", "--blobPort", &port.to_string(), "--silent"]);
    azurite.args(["--inMemoryPersistence", "--disableTelemetry", "--skipApiVersionCheck"]);
    Server::start("Azurite", &mut azurite, &fresh_dir(), port)
}

fn start_moto() -> Result<Server> {
    let port = free_port()?;
    let mut moto = Command::new(program("moto_server")?);
    Server::start("moto", moto.args(["--host", "127.0.0.1", "--port", &port.to_string()]), &fresh_dir(), port)
}

/// MariaDB installs a `mysqld` too.
fn real_mysqld() -> Result<PathBuf> {
    let is_real = |program: &PathBuf| {
        Command::new(program)
            .arg("--version")
            .output()
            .is_ok_and(|said| !String::from_utf8_lossy(&said.stdout).contains("MariaDB"))
    };
    programs::find(&["mysqld"])
        .into_iter()
        .find(is_real)
        .context("MySQL is not installed; scripts/test installs it")
}

fn start_mysql(is_mariadb: bool) -> Result<Server> {
    let (dir, port) = (fresh_dir(), free_port()?);
    let command = |name| -> Result<Command> {
        let mut command = Command::new(if is_mariadb { program(name)? } else { real_mysqld()? });
        command.arg("--no-defaults").arg(format!("--datadir={}/data", dir.display()));
        command.arg("--innodb-flush-log-at-trx-commit=0");
        command.args(rustix::process::geteuid().is_root().then_some("--user=root"));
        Ok(command)
    };
    let (mut install, mut server);
    if is_mariadb {
        (install, server) = (command("mariadb-install-db")?, command("mariadbd")?);
        install.args(["--auth-root-authentication-method=normal", "--skip-test-db"]);
    } else {
        (install, server) = (command("mysqld")?, command("mysqld")?);
        install.arg("--initialize-insecure");
        // With no TLS, its default sign-in needs RSA, as it does behind a cloud's proxy.
        server.args(["--mysqlx=off", "--tls-version=", "--skip-log-bin"]);
    }
    Process::spawn("MySQL's set-up", &install, "KILL", &dir.join("install.log"))?.finish()?;

    let first = dir.join("first.sql");
    let account = "tests@'127.0.0.1'";
    fs::write(
        &first,
        format!(
            "CREATE USER {account} IDENTIFIED BY '{MYSQL_PASSWORD}';\nGRANT ALL ON *.* TO {account} WITH GRANT OPTION;\n"
        ),
    )?;
    server.arg(format!("--init-file={}", first.display())).arg(format!("--port={port}"));
    server.args(["--bind-address=127.0.0.1", "--socket=socket", "--skip-name-resolve"]);
    server.arg("--character-set-server=utf8mb4");
    Server::start("MySQL", &mut server, &dir, port)
}
