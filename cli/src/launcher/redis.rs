//! A private Redis.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};

use super::home::{Home, write_private};
use super::process::Process;
use super::programs;

/// Dropping it stops the server and waits.
pub struct Redis {
    // Declared first, so that the server has stopped before its home is released.
    process: Option<Process>,
    command: Command,
    home: Home,
}

impl Redis {
    /// Starts a server on the data in `dir`, which is created if need be.
    pub fn start(dir: &Path) -> Result<Self> {
        let program = programs::find(&["redis-server", "valkey-server"]).into_iter().next().context(
            "Redis is not installed: found neither redis-server nor valkey-server. Install it with \
             `apt install redis-server`, `dnf install valkey` or `brew install redis`",
        )?;
        let home = Home::lock(dir, "redis")?;

        // In a file, since any user can read a command line.
        let settings = home.data.join("redis.conf");
        let Home { port, password, .. } = &home;
        write_private(
            &settings,
            &format!(
                "bind 127.0.0.1\nport {port}\nrequirepass {password}\n\
                 save 3600 1\nstop-writes-on-bgsave-error no\n"
            ),
        )
        .with_context(|| format!("cannot write {}", settings.display()))?;

        let mut command = Command::new(program);
        command.arg(settings).current_dir(&home.data).env("LC_ALL", "C");
        let mut redis = Self { process: None, command, home };
        redis.restart()?;
        Ok(redis)
    }

    /// Holds the password: do not print it.
    pub fn url(&self) -> String {
        format!("redis://default:{}@127.0.0.1:{}", self.home.password, self.home.port)
    }

    /// Stops the server and waits. The directory stays locked.
    pub fn stop(&mut self) {
        self.process = None;
    }

    /// Stops the server if it is running, and starts it on the same port and data.
    pub fn restart(&mut self) -> Result<()> {
        self.stop();
        let process = Process::spawn("Redis", &self.command, "TERM", &self.home.log())?;
        self.process = Some(process.ready_when(|log| log.contains("Ready to accept connections"))?);
        Ok(())
    }
}
