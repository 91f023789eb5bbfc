//! A page of the manual, followed as it is typed.

use super::instance::{Instance, outcome};

/// The page's shell blocks, in order.
pub fn blocks(page: &str) -> Vec<&str> {
    page.split("```sh\n").skip(1).map(|rest| rest.split("```").next().unwrap()).collect()
}

/// Runs a script in which every command must succeed, and gives its output.
pub async fn type_in(offcut: &Instance, script: &str) -> String {
    let mut bash = offcut.program("bash");
    bash.args(["-euxc", script]);
    let ended = outcome(bash).await;
    assert_eq!(ended.code, 0, "{}{}", ended.stdout, ended.stderr);
    ended.stdout
}

pub async fn follow(offcut: &Instance, page: &str) -> String {
    type_in(offcut, &blocks(page).concat()).await
}
