//! Where server programs are installed.

use std::cmp::Reverse;
use std::env;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{self, Path, PathBuf};
use std::process::Command;

/// Every installed program with one of these names, the preferred first.
pub fn find(names: &[&str]) -> Vec<PathBuf> {
    let dirs = env::split_paths(&env::var_os("PATH").unwrap_or_default())
        .chain(pg_config_dir())
        .chain(versioned("/usr/lib/postgresql", ""))
        .chain(versioned("/usr", "pgsql-"))
        .chain(versioned("/opt/homebrew/opt", "postgresql@"))
        .chain(versioned("/usr/local/opt", "postgresql@"))
        .chain(["/opt/homebrew/bin", "/usr/local/bin", "/usr/sbin"].map(PathBuf::from))
        .chain(cache_dir().map(|cache| cache.join("offcut/tools/bin")))
        .filter_map(|dir| path::absolute(dir).ok())
        .collect::<Vec<_>>();
    dirs.iter().flat_map(|dir| names.iter().map(|name| dir.join(name))).filter(|file| runs(file)).collect()
}

fn runs(file: &Path) -> bool {
    fs::metadata(file).is_ok_and(|found| found.is_file() && found.permissions().mode() & 0o111 != 0)
}

fn pg_config_dir() -> Option<PathBuf> {
    let output = Command::new("pg_config").arg("--bindir").output().ok()?;
    Some(String::from_utf8(output.stdout).ok()?.trim().into())
}

/// `<parent>/<prefix><version>/bin`, the newest first.
fn versioned(parent: &str, prefix: &str) -> impl Iterator<Item = PathBuf> {
    let mut found: Vec<(u32, PathBuf)> = fs::read_dir(parent)
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(|dir| Some((dir.file_name().to_str()?.strip_prefix(prefix)?.parse().ok()?, dir.path())))
        .collect();
    found.sort_by_key(|(version, _)| Reverse(*version));
    found.into_iter().map(|(_, dir)| dir.join("bin"))
}

fn cache_dir() -> Option<PathBuf> {
    let chosen = env::var_os("XDG_CACHE_HOME").filter(|dir| !dir.is_empty());
    chosen.map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(".cache")))
}
