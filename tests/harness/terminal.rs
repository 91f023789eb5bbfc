//! A command on a pseudo-terminal, with the test as the person who answers it.

use std::process::Stdio;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::Child;

use super::instance::Instance;

const ON_A_TERMINAL: &str =
    "import os, pty, sys; sys.exit(os.waitstatus_to_exitcode(pty.spawn(sys.argv[1:])))";

pub struct Question {
    /// What the command printed before it asked.
    pub shown: String,
    child: Child,
}

impl Question {
    /// Runs a command until it asks.
    pub async fn of(instance: &Instance, line: &str) -> Self {
        let mut command = instance.program("python3");
        command.args(["-c", ON_A_TERMINAL, "offcut"]).args(shlex::split(line).unwrap());
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut shown = Vec::new();
        while !shown.ends_with(b"[y/N] ") {
            let read = child.stdout.as_mut().unwrap().read_buf(&mut shown).await.unwrap();
            assert!(read > 0, "offcut {line} did not ask: {}", String::from_utf8_lossy(&shown));
        }
        Self { shown: String::from_utf8(shown).unwrap(), child }
    }

    /// Gives the exit status.
    pub async fn answer(mut self, answer: &str) -> i32 {
        let mut keyboard = self.child.stdin.take().unwrap();
        keyboard.write_all(format!("{answer}\n").as_bytes()).await.unwrap();
        self.child.wait_with_output().await.unwrap().status.code().unwrap()
    }
}
