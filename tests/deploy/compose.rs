//! The Compose file's commands and variables, as plain processes. Only hosts and ports are replaced.

use super::*;
use crate::harness::garage::Garage;
use crate::harness::instance::eventually;
use crate::harness::launcher::home::free_port;
use crate::harness::servers::{execute, private_postgres};

/// Makes the user and the database that Postgres's image would, and gives the port.
async fn set_up_postgres(url: &str, variables: &Value) -> u16 {
    let [user, password] =
        ["POSTGRES_USER", "POSTGRES_PASSWORD"].map(|name| variables[name].as_str().unwrap());
    execute(url, &format!("CREATE DATABASE {user}")).await;
    execute(url, &format!("ALTER ROLE {user} PASSWORD '{password}'")).await;
    reqwest::Url::parse(url).unwrap().port().unwrap()
}

/// Makes the key and the bucket that Garage's image would. The Garage that is installed lacks the flags for that.
fn set_up_garage(variables: &Value) -> Garage {
    let [key, secret, bucket] = ["ACCESS_KEY", "SECRET_KEY", "BUCKET"]
        .map(|name| variables[format!("GARAGE_DEFAULT_{name}")].as_str().unwrap());
    let garage = Garage::start().unwrap();
    garage.ask(&format!("key import --yes -n compose {key} {secret}")).unwrap();
    garage.ask(&format!("bucket create {bucket}")).unwrap();
    garage.ask(&format!("bucket allow --read --write --owner {bucket} --key compose")).unwrap();
    garage
}

#[tokio::test]
async fn the_compose_files_commands_and_variables_make_a_run_succeed() {
    let (host, file) = (Instance::new().await.through("", ""), top().join("docker-compose.yml"));
    let parsed =
        output_of(&host, "docker-compose", &["--file", file.to_str().unwrap(), "config", "--format=json"])
            .await;
    let services = &serde_json::from_str::<Value>(&parsed).unwrap()["services"];

    let (postgres, garage) = (private_postgres(), set_up_garage(&services["s3"]["environment"]));
    let postgres_port = set_up_postgres(&postgres.url(), &services["postgres"]["environment"]).await;
    let (redis_port, command) = (free_port().unwrap().to_string(), words(&services["redis"]["command"]));
    let mut redis = host.program(&command[0]);
    redis.args(&command[1..]).args(["--bind", "127.0.0.1", "--port", &redis_port, "--logfile", "redis.log"]);
    let _redis = redis.spawn().unwrap();
    eventually("Redis listens", async || {
        tokio::net::TcpStream::connect(format!("127.0.0.1:{redis_port}")).await.ok()
    })
    .await;

    let container = |name: &str| {
        let container = host.through("", "");
        for (variable, value) in services[name]["environment"].as_object().unwrap() {
            let value = value.as_str().unwrap().replace("@postgres", &format!("@127.0.0.1:{postgres_port}"));
            container.set(variable, &value.replace("@redis", &format!("@127.0.0.1:{redis_port}")));
        }
        container
    };
    container("migrate").ok(&words(&services["migrate"]["command"]).join(" ")).await;
    let (mut processes, mut address) = (Vec::new(), String::new());
    for name in ["scheduler", "worker", "api"] {
        address = format!("127.0.0.1:{}", free_port().unwrap());
        let process = container(name)
            .spawn(&words(&services[name]["command"]).join(" ").replace("0.0.0.0:8080", &address));
        process.logs("is running").await;
        let check = words(&services[name]["healthcheck"]["test"]);
        output_of(
            &host,
            &check[1],
            &Vec::from_iter(check[2..].iter().map(|word| word.replace("127.0.0.1:8080", &address))),
        )
        .await;
        processes.push(process);
    }

    // The file's own first example.
    let (api, text) = (container("api"), std::fs::read_to_string(file).unwrap().replace("\\\n#", ""));
    let create =
        text.lines().find_map(|line| Some(line.split_once("docker compose exec api offcut ")?.1)).unwrap();
    api.ok(&create.replace("http://s3:3900", &garage.endpoint())).await;
    let variable = |name: &str| services["api"]["environment"][name].as_str().unwrap();
    let account = format!("{}:{}", variable("AWS_ACCESS_KEY_ID"), variable("AWS_SECRET_ACCESS_KEY"));
    let s3 = async |path: &str, flags: &[&str]| {
        let url = format!("{}/backups{path}", garage.endpoint());
        let signed =
            ["--fail-with-body", "--silent", "--aws-sigv4", "aws:amz:us-east-1:s3", "--user", &account];
        output_of(
            &host,
            "curl",
            &[&signed[..], &["-H", "x-amz-content-sha256: UNSIGNED-PAYLOAD", &url], flags].concat(),
        )
        .await
    };
    let laptop = host.through(&format!("http://{address}"), &api.ok("token create me --role admin").await);
    laptop.ok("policy set one --keep-last 1").await;
    for (name, day) in [("old.tar", 1), ("new.tar", 2)] {
        s3(&format!("/{name}"), &["-X", "PUT", "--data-binary", "data"]).await;
        laptop.ok(&format!("backup add prod shop {name} --taken-at 2025-03-0{day} --policy one")).await;
    }
    let run = laptop.json("run prod --yes").await;
    assert_eq!((&run["state"], &run["files_deleted"]), (&"succeeded".into(), &1.into()));
    let left = s3("", &[]).await;
    assert!(left.contains("new.tar") && !left.contains("old.tar"), "{left}");
}
