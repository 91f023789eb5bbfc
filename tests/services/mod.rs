//! Postgres, MySQL and Redis as hosting services offer them: through sockets, poolers and sentinels, and with few rights.

mod databases;
mod queues;

use std::io::{Read, Write};
use std::net::TcpListener;
use std::path::Path;
use std::process::Command;

use serde_json::Value;

use crate::harness::instance::Instance;
use crate::harness::launcher::home::free_port;
use crate::harness::place::Place;
use crate::harness::servers::{Server, fresh_dir, program};
use crate::sources::set_of;

/// Starts a program on a file of settings, in which `PORT` stands for the port that it gives.
fn configured(programs: &[&str], settings: &str, arguments: &[&str]) -> (Server, u16) {
    let (dir, port) = (fresh_dir(), free_port().unwrap());
    std::fs::write(dir.join("settings"), settings.replace("PORT", &port.to_string())).unwrap();
    let found = programs.iter().find_map(|name| program(name).ok());
    let mut command = Command::new(found.unwrap_or_else(|| panic!("{programs:?} are not installed")));
    command.arg(Path::new("./settings")).args(arguments);
    (Server::start(programs[0], &mut command, &dir, port).unwrap(), port)
}

/// Imitates a server of a version that is not installed: it gives the reply for each message. It gives its port.
fn imitation(reply: fn(&[u8]) -> Vec<u8>) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let mut message = [0; 4096];
            while let Ok(length @ 1..) = client.read(&mut message) {
                drop(client.write_all(&reply(&message[..length])));
            }
        }
    });
    port
}

/// Gives the environment `prod` a site with one backup to keep, and one that is due.
async fn with_a_due_backup(offcut: &Instance, place: &Place, due: &str) {
    place.put_many(["new.tar", due], "data").await;
    offcut.ok("policy set last --keep-last 1").await;
    offcut.ok("backup add prod s new.tar --policy last --taken-at 2021-01-01").await;
    offcut.ok(&format!("backup add prod s {due} --taken-at 2020-01-02")).await;
}

async fn assert_only_the_due_backup_went(place: &Place, run: &Value) {
    assert_eq!((&run["state"], &run["files_deleted"]), (&"succeeded".into(), &1.into()), "{run:#}");
    assert_eq!(place.keys().await, set_of(["new.tar"]));
}
