//! The Helm chart and the Compose file, as far as they can be tried with no container.

mod chart;
mod compose;
mod kubernetes;

use std::path::Path;

use serde_json::Value;

use crate::harness::instance::{Instance, outcome};

fn top() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

fn words(array: &Value) -> Vec<String> {
    array.as_array().unwrap().iter().map(|word| word.as_str().unwrap().into()).collect()
}

/// Standard output of a program that must succeed.
async fn output_of(machine: &Instance, program: &str, arguments: &[impl AsRef<std::ffi::OsStr>]) -> String {
    let mut command = machine.program(program);
    command.args(arguments);
    let ended = outcome(command).await;
    assert_eq!(ended.code, 0, "{program}: {}{}", ended.stdout, ended.stderr);
    ended.stdout
}
