//! A child process that cannot outlive this one.

use std::fs::{self, File};
use std::io::{self, PipeReader, PipeWriter};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::OnceLock;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};

/// Long enough for Postgres to recover from a crash on a busy machine.
const START_LIMIT: Duration = Duration::from_secs(90);

/// Leaves a watcher behind, then becomes the program. The watcher reads a pipe that only the parent writes,
/// so it wakes however the parent ends, even by SIGKILL. It asks the program to stop, and kills the whole
/// group after 20 seconds. While it is in that group, the program's id cannot pass to another process.
/// It is forked twice because Postgres takes the end of an unknown child for a crash.
const WATCHED: &str = r#"
signal=$1; shift
exec 3<&0
( (
    trap '' HUP INT TERM
    read -r _ <&3
    kill -s "$signal" $$ && kill -s CONT $$
    tenths=0
    while kill -0 $$ && [ $((tenths += 1)) -le 200 ]; do sleep 0.1; done
    kill -s KILL 0
) 2>/dev/null & )
exec "$@" </dev/null >&2 3<&-
"#;

/// A running program, in a process group of its own so that Ctrl-C reaches only this process.
/// Dropping it stops the program and waits.
pub struct Process {
    name: String,
    child: Child,
    log: PathBuf,
}

impl Process {
    /// Runs the program, arguments, variables and directory of `command`, with its output replacing `log`.
    /// `stop_signal` is a name such as `TERM`.
    pub fn spawn(name: &str, command: &Command, stop_signal: &str, log: &Path) -> Result<Self> {
        let output = File::create(log).with_context(|| format!("cannot write {}", log.display()))?;
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", WATCHED, name, stop_signal]).arg(command.get_program()).args(command.get_args());
        for (variable, value) in command.get_envs() {
            match value {
                Some(value) => shell.env(variable, value),
                None => shell.env_remove(variable),
            };
        }
        if let Some(dir) = command.get_current_dir() {
            shell.current_dir(dir);
        }
        let child = shell
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(lifeline()?.1.try_clone()?)
            .stderr(output)
            .spawn()
            .with_context(|| format!("cannot start {name}"))?;
        Ok(Self { name: name.to_owned(), child, log: log.to_owned() })
    }

    /// Waits until `ready` accepts the output so far. Fails, quoting the output, if the program ends first.
    pub fn ready_when(mut self, mut ready: impl FnMut(&str) -> bool) -> Result<Self> {
        let deadline = Instant::now() + START_LIMIT;
        while !ready(&self.output()) {
            if let Some(status) = self.child.try_wait()? {
                bail!("{} stopped while starting ({status}). {}", self.name, self.last_words());
            }
            if Instant::now() > deadline {
                bail!("{} was not ready after {START_LIMIT:?}. {}", self.name, self.last_words());
            }
            thread::sleep(Duration::from_millis(20));
        }
        Ok(self)
    }

    /// Waits for a program that ends by itself. Fails, quoting the output, unless it succeeds.
    pub fn finish(mut self) -> Result<()> {
        // `wait` would close the pipe, which the watcher takes as the order to stop.
        let _pipe = self.child.stdin.take();
        let status = self.child.wait()?;
        if !status.success() {
            bail!("{} failed ({status}). {}", self.name, self.last_words());
        }
        Ok(())
    }

    fn output(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.log).unwrap_or_default()).into_owned()
    }

    fn last_words(&self) -> String {
        let output = self.output();
        let lines: Vec<_> = output.lines().collect();
        format!("{} ends with:\n{}", self.log.display(), lines[lines.len().saturating_sub(10)..].join("\n"))
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        drop(self.child.stdin.take());
        let _ = self.child.wait();
    }
}

/// Makes a temporary directory that is removed once this process and every [`Process`] have ended, however
/// they end.
pub fn scratch_dir() -> Result<PathBuf> {
    let dir = tempfile::Builder::new()
        .prefix("offcut-")
        .permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700))
        .tempdir()
        .context("cannot make a temporary directory; set TMPDIR to a writable one")?;
    Command::new("/bin/sh")
        .args(["-c", r#"read -r _; rm -rf -- "$1""#, "offcut-scratch"])
        .arg(dir.path())
        .process_group(0)
        .stdin(lifeline()?.0.try_clone()?)
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .context("cannot start /bin/sh")?;
    Ok(dir.keep())
}

/// A pipe that this process and every watcher hold open, so its end means that all of them have gone.
fn lifeline() -> io::Result<&'static (PipeReader, PipeWriter)> {
    static PIPE: OnceLock<(PipeReader, PipeWriter)> = OnceLock::new();
    let fresh = io::pipe()?;
    Ok(PIPE.get_or_init(|| fresh))
}
