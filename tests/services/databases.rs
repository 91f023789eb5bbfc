//! The catalog's and the sources' databases.

use std::os::unix::fs::PermissionsExt;

use reqwest::Url;

use super::*;
use crate::sources::{HOSTING, Theirs, instance_on, set_source};

#[tokio::test]
async fn a_run_works_through_pgbouncer_in_session_mode_by_port_and_by_socket() {
    let (offcut, theirs, place) = (Instance::new().await, Theirs::postgres().await, Place::disk());
    let [catalog, source] = [&offcut.database_url, &theirs.url].map(|url| Url::parse(url).unwrap());
    // PgBouncer refuses to run as root, and a socket's path must be short.
    let sockets = tempfile::tempdir_in("/tmp").unwrap();
    std::fs::set_permissions(sockets.path(), PermissionsExt::from_mode(0o777)).unwrap();
    let (sockets, password) = (sockets.path().display(), catalog.password().unwrap());
    let target = |url: &Url| {
        format!(
            "host=127.0.0.1 port={} dbname={} user=offcut password={password}",
            url.port().unwrap(),
            &url.path()[1..]
        )
    };
    let settings = format!(
        "[databases]\ncatalog = {}\nsource = {}\n[pgbouncer]\npool_mode = session\nauth_type = any\n\
         listen_addr = 127.0.0.1\nlisten_port = PORT\nunix_socket_dir = {sockets}\n{}",
        target(&catalog),
        target(&source),
        if rustix::process::geteuid().is_root() { "user = nobody\n" } else { "" }
    );
    let (_pooler, port) = configured(&["pgbouncer"], &settings, &[]);
    offcut.set("OFFCUT_DATABASE_URL", &format!("postgres://offcut:x@127.0.0.1:{port}/catalog"));
    offcut.set("WEBSITE_DATABASE_URL", &format!("postgresql://offcut:x@/source?host={sockets}&port={port}"));

    offcut.ok("migrate").await;
    offcut.create("prod", &place, "--timezone Europe/Berlin").await;
    theirs.create_hosting().await;
    theirs.add_site(&place, 1, &[2]).await;
    set_source(&offcut, "prod", HOSTING).await;
    let _worker = offcut.service("worker").await;
    assert_eq!(offcut.json("run prod --yes").await["files_deleted"], 1);
    let kept = set_of(["backups/1/new.tar"]);
    assert_eq!((theirs.archives().await, place.keys().await), (kept.clone(), kept));
    assert!(offcut.attempt("doctor").await.stdout.contains("agree with Postgres's for the year ahead"));
}

#[tokio::test]
async fn mysql_is_reached_by_its_socket_and_never_without_the_tls_that_its_url_asks_for() {
    let (theirs, place) = (Theirs::mysql().await, Place::disk());
    let offcut = instance_on(&theirs, &place).await;
    theirs.create_hosting().await;
    let (user, database) =
        (crate::harness::servers::fresh_name(), Url::parse(&theirs.url).unwrap().path().to_owned());
    // On MariaDB, an anonymous account for the socket would prevail over one for any host.
    theirs
        .run(&format!(
            "CREATE USER {user} IDENTIFIED BY 'x' /*M! , {user}@localhost IDENTIFIED BY 'x' */;
             GRANT ALL ON * TO {user} /*M! , {user}@localhost */"
        ))
        .await;
    // This MySQL has no TLS, so the driver can use its socket only once the account has signed in by the port.
    let port = Url::parse(&theirs.url).unwrap().port().unwrap();
    offcut.set("WEBSITE_DATABASE_URL", &format!("mysql://{user}:x@127.0.0.1:{port}{database}"));
    set_source(&offcut, "prod", HOSTING).await;
    let socket = theirs.texts("SELECT CAST(concat(@@datadir, 'socket') AS CHAR)").await.pop_first().unwrap();
    offcut.set("WEBSITE_DATABASE_URL", &format!("mysql://{user}:x@{database}?unix_socket={socket}"));
    set_source(&offcut, "prod", HOSTING).await;

    for (setting, cause) in
        [("ssl=true", "TLS"), ("useSSL=true", "has the setting \"useSSL\", which Offcut cannot honour")]
    {
        offcut.set("WEBSITE_DATABASE_URL", &format!("{}?{setting}", theirs.url));
        offcut.fails(1, "plan prod", cause).await;
    }
}

#[tokio::test]
async fn an_old_postgres_and_a_setting_that_cannot_be_honoured_are_refused_at_the_start() {
    let offcut = Instance::new().await;
    // These say that the sign-in is good, give the version, and say that the server is ready.
    let port = imitation(|_| {
        [&b"R\0\0\0\x08\0\0\0\0S\0\0\0\x18"[..], b"server_version\x0013.9\0", b"Z\0\0\0\x05I"].concat()
    });
    offcut.redis();
    offcut.set("OFFCUT_DATABASE_URL", &format!("postgres://u@127.0.0.1:{port}/db?sslmode=disable"));
    for line in ["migrate", "worker"] {
        offcut.fails(1, line, "the catalog is on Postgres 13, and Offcut needs 14 or later").await;
    }
    offcut.set("OFFCUT_DATABASE_URL", &format!("{}?channel_binding=require", offcut.database_url));
    offcut.fails(2, "env list", "has the setting \"channel_binding\"").await;
}
