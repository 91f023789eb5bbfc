//! A Garage server, whose data can be saved and put back.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Result, ensure};

use super::launcher::home::free_port;
use super::servers::{ACCESS_KEY, REGION, SECRET_KEY, Server, fresh_dir, program};

pub struct Garage {
    dir: PathBuf,
    port: u16,
    server: Option<Server>,
}

impl Garage {
    pub fn start() -> Result<Self> {
        let (dir, port, rpc_port) = (fresh_dir(), free_port()?, free_port()?);
        let settings = format!(
            r#"metadata_dir = "meta"
            data_dir = "data"
            replication_factor = 1
            rpc_bind_addr = "127.0.0.1:{rpc_port}"
            rpc_public_addr = "127.0.0.1:{rpc_port}"
            rpc_secret = "{SECRET_KEY}"
            [s3_api]
            s3_region = "{REGION}"
            api_bind_addr = "127.0.0.1:{port}"
            "#
        );
        fs::write(dir.join("garage.toml"), settings)?;
        let mut garage = Self { dir, port, server: None };
        garage.serve()?;
        let node = garage.ask("node id -q")?;
        garage.ask(&format!("layout assign -z test -c 10G {}", &node[..16]))?;
        garage.ask("layout apply --version 1")?;
        garage.ask(&format!("key import --yes -n test {ACCESS_KEY} {SECRET_KEY}"))?;
        garage.ask("key allow --create-bucket test")?;
        Ok(garage)
    }

    pub fn endpoint(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    pub fn save(&mut self) -> Result<()> {
        self.copy("meta", "saved")
    }

    pub fn restore(&mut self) -> Result<()> {
        self.copy("saved", "meta")
    }

    /// Objects of a few bytes live wholly in the metadata folder.
    fn copy(&mut self, from: &str, to: &str) -> Result<()> {
        self.server = None;
        let script = format!("rm -rf {to} && cp -R {from} {to} && sync");
        ensure!(Command::new("sh").args(["-c", &script]).current_dir(&self.dir).status()?.success(), script);
        self.serve()
    }

    fn serve(&mut self) -> Result<()> {
        self.server = Some(Server::start(
            "Garage",
            self.command("server")?.env("RUST_LOG", "warn"),
            &self.dir,
            self.port,
        )?);
        Ok(())
    }

    fn command(&self, words: &str) -> Result<Command> {
        let mut command = Command::new(program("garage")?);
        command.current_dir(&self.dir).args(["-c", "garage.toml"]).args(words.split(' '));
        Ok(command)
    }

    /// Runs a command of Garage's own on the server.
    pub fn ask(&self, words: &str) -> Result<String> {
        let output = self.command(words)?.output()?;
        ensure!(output.status.success(), "garage {words}: {}", String::from_utf8_lossy(&output.stderr));
        Ok(String::from_utf8(output.stdout)?)
    }
}
