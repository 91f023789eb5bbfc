//! One suite of commands, typed on two equal installations: on the database of one, and through the server of the other.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use chrono::{TimeDelta, Utc};
use regex::Regex;

use crate::harness::instance::{Instance, Running};
use crate::harness::place::Place;
use crate::harness::terminal::Question;

/// Each line is an exit status and a command. With `y` or `n` after the status, the command must ask, and gets that
/// answer. `{run}` is the latest run.
const SUITE: &[&str] = &[
    "0 migrate",
    "0 catalog show",
    "1 catalog adopt",
    "0 env create prod --root {root} --schedule off --trash 7d --price-per-gb-month 0.02",
    "1 env create prod --root {root}",
    "2 env update prod --brake 101",
    "0 env update prod --brake off --undo 3d --timezone europe/berlin",
    "0 env list",
    "0 env show prod",
    "1 env show ..",
    "0y env own prod",
    "0 policy set two --keep-last 2 --keep-yearly unlimited --suspect-below off",
    "2 policy set none",
    "0 policy set two --keep-last 2",
    "0 policy list",
    "0 policy show two",
    "2 backup import prod backups.csv --policy two",
    "0 backup import prod backups.csv --policy two --date-order dmy --timezone Asia/Tokyo",
    "0 backup add prod 'a/b &c' odd.tar --taken-at 2025-01-01 --bytes 4 --kind full",
    "0 backup list prod --site shop",
    "1 backup list prod --site shpo",
    "0 backup remove prod odd.tar",
    "0 site set prod 'a/b &c' --policy pro",
    "2 site set prod shop --policy gold",
    "0 site remove prod 'a/b &c'",
    "0 site list prod",
    "0 site show prod shop",
    "0 site accept-size prod shop",
    "0 site retire prod blog --after 30d",
    "0 site unretire prod blog",
    "0 policy compare prod --keep-last 1",
    "2 policy set two --keep-last 1",
    "1n policy set two --keep-last 1",
    "1 policy remove two",
    "0 hold add prod shop/1.tar --reason 'a dispute'",
    "0 hold add prod --site blog --reason audit",
    "0 hold add prod shpo/ --reason typo",
    "0 hold list prod",
    "0 hold remove prod --site blog",
    "0 table claim prod gold.orders",
    "0 table renew prod gold.orders --ttl 2d",
    "0 table publish prod gold.orders",
    "0 table drop prod gold.orders",
    "0 table undrop prod gold.orders",
    "0 table register prod events lake/events",
    "0 table import prod tables.csv",
    "0 table list prod --state live",
    "0 table show prod events",
    "0 plan prod",
    "0 plan prod --site shop --site blog --as-of 2030-01-01",
    "1 plan prod --site shpo",
    "2 run prod --inline",
    "0y run prod --inline --key 'monday '",
    "1 run prod --inline --yes --key 'monday ' --site shop",
    "0 runs show {run}",
    "0 why prod shop/2.tar",
    "0 why prod shop/4.tar",
    "0 trash list prod",
    "0 trash restore prod shop/2.tar",
    "0y runs undo {run}",
    "0 runs release {run}",
    "0 run prod --yes --detach",
    "1 runs approve {run}",
    "0 runs cancel {run}",
    "0 runs retry {run} --inline",
    "0 runs list",
    "0 report",
    "0 report prod --html report.html",
    "0y trash empty prod",
    "0 env orphaned-locations prod",
    "0y env orphaned-locations prod --delete",
    "0 backup unrecorded prod --prefix stray",
    "0 backup unrecorded prod --prefix stray --delete --yes",
    "0y site erase prod blog --prefix blog/",
    "2 source set prod --file missing.toml",
    "2 source set prod --file backups.csv",
    "0 source set prod --file source.toml",
    "0 source show prod",
    "0 webhook add chat --url-env UNSET --format slack --event run.held --env prod",
    "0 webhook list",
    "1 webhook test chat",
    "0 export",
    "0 apply --file offcut.toml --dry-run",
    "0y apply --file offcut.toml",
    "2 apply --file source.toml",
    "0 webhook remove chat",
    "0 source remove prod",
    "0 token create app --role writer --env prod",
    "0 token revoke app",
    "0 token list",
    "0 enqueue prod --key after-dump --site shop",
    "0 audit list --env prod --event hold_added --since 2020-01-01",
    "0 audit export --env prod --event hold_added --until 2020-01-01",
    "2 audit fold prod",
    "0 env update prod --history 90d --history-export required",
    "0 audit export --env prod --checkpoint --file audit.jsonl",
    "0 audit fold prod",
    "1 doctor",
    "1 doctor --write",
    "0 env rights prod",
    "1 env rights none",
    "0 env pause prod",
    "1 run prod --yes",
    "0y env delete prod",
    "1 env forget prod",
    "0 env restore prod",
];

const LEFT_OUT: &[&str] = &["completions", "demo", "dev", "help", "prune", "scheduler", "serve", "worker"];

/// Ids, secrets, times and people, which differ between any two installations, and the padding that depends on them.
static INCIDENTAL: LazyLock<Regex> = LazyLock::new(|| {
    let patterns = [
        r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}",
        r"[0-9a-f]{31,}",
        r"\d{13}-\d",
        r"20(2[6-9]|[3-9]\d)-\d\d-\d\dT[\d:.]+Z",
        r"\d+ \w{3} \d{4}, \d\d:\d\d",
        r"(is \d+ s old|age_seconds.: \d+)",
        r"token:suite|[\w.-]+@[\w.-]*",
        r" +",
        // Reading JSON may round the last digits of an estimate.
        r"\.\d{9,}",
    ];
    Regex::new(&patterns.join("|")).unwrap()
});

struct Side {
    /// Where the suite is typed.
    machine: Instance,
    place: Place,
    _installation: (Instance, Running),
}

impl Side {
    async fn new(is_remote: bool, output: &str) -> Self {
        let (offcut, place, long_ago) =
            (Instance::new().await, Place::disk(), "2020-01-01T00:00:00Z".parse().unwrap());
        offcut.set("OFFCUT_INSTALLATION", "production");
        let redis = offcut.redis().lock().unwrap().url();
        let (server, url) = offcut.serve("").await;
        let laptop = offcut.through(&url, &offcut.ok("token create suite --role admin").await);
        laptop.ok("env list").await;
        let machine = if is_remote { laptop } else { offcut.on_copy(offcut.database_url.clone()) };
        if !is_remote {
            machine.set("OFFCUT_REDIS_URL", &redis);
        }
        machine.set("OFFCUT_OUTPUT", output);
        // What a job only logs is in the log of the process that did it.
        machine.set("OFFCUT_LOG", "error");

        let mut backups = "site;location;taken_at\n".to_owned();
        for (site, day) in ["blog", "shop"].into_iter().flat_map(|site| (1..=4).map(move |day| (site, day))) {
            place.put(&format!("{site}/{day}.tar"), "data").await;
            backups += &format!("{site};{site}/{day}.tar;0{day}/03/2025 02:00\n");
        }
        for key in
            [&format!("managed/lost-{:032x}/part", 1), "stray/old", "blog/notes", "dumps/db-2025-03-01.sql"]
        {
            place.put_aged(key, "data", long_ago).await;
        }
        place.put_aged("stray/new", "data", Utc::now() - TimeDelta::days(1)).await;
        for (name, text) in [
            ("backups.csv", backups.as_str()),
            ("tables.csv", "name,location\nclicks,lake/clicks\n"),
            ("source.toml", "[listing]\nprefix = 'dumps'\npolicy = 'two'\n"),
            ("offcut.toml", "[policies.two]\nkeep_last = 1\n[environments.prod]\ntrash = '14d'\n"),
        ] {
            std::fs::write(machine.dir.join(name), text).unwrap();
        }
        Self { machine, place, _installation: (offcut, server) }
    }

    /// Gives all that the command printed, or all that it showed before its question.
    async fn type_in(&self, step: &str) -> String {
        let (expected, line) = step.split_once(' ').unwrap();
        let (status, answer) = (expected[..1].parse().unwrap(), &expected[1..]);
        let mut line = line.replace("{root}", &self.place.root());
        if line.contains("{run}") {
            line = line
                .replace("{run}", self.machine.list("runs list --limit 1").await[0]["id"].as_str().unwrap());
        }
        let printed = if answer.is_empty() {
            let outcome = self.machine.exits(status, &line).await;
            format!("{}\non standard error:\n{}", outcome.stdout, outcome.stderr)
        } else {
            let question = Question::of(&self.machine, &line).await;
            let shown = question.shown.clone();
            assert_eq!(question.answer(answer).await, status, "{line}");
            shown
        };
        INCIDENTAL.replace_all(&printed, " ").into_owned()
    }
}

async fn compare(output: &str) {
    let (local, remote) = tokio::join!(Side::new(false, output), Side::new(true, output));
    let mut differences = Vec::new();
    for step in SUITE {
        let (here, there) = tokio::join!(local.type_in(step), remote.type_in(step));
        if here != there {
            differences.push(format!("--- {step}, locally:\n{here}\n--- and remotely:\n{there}"));
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
    for side in [local, remote] {
        let mut left = side.place.keys().await;
        left.retain(|key| !key.starts_with(".offcut/"));
        let kept = ["dumps/db-2025-03-01.sql", "shop/1.tar", "shop/3.tar", "shop/4.tar", "stray/new"];
        assert_eq!(Vec::from_iter(left), kept);
    }
}

#[tokio::test]
async fn every_command_prints_asks_and_exits_alike_locally_and_remotely() {
    compare("text").await;
}

#[tokio::test]
async fn every_command_gives_the_same_json_locally_and_remotely() {
    compare("json").await;
}

#[tokio::test]
async fn the_suite_has_every_command_that_is_not_only_local() {
    let offcut = Instance::new().await;
    let below = async |command: &str| {
        let help = offcut.ok(&format!("{command} --help")).await;
        let listed =
            help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
        let names =
            listed.filter(|line| !line.starts_with("   ")).filter_map(|line| line.split_whitespace().next());
        Vec::from_iter(names.filter(|name| !LEFT_OUT.contains(name)).map(|name| format!("{command}{name} ")))
    };
    let mut commands = BTreeSet::new();
    for noun in below("").await {
        commands.extend(below(&noun).await);
        commands.insert(noun);
    }
    assert!(commands.len() > 60, "{commands:?}");
    commands.retain(|command| {
        !SUITE.iter().any(|step| format!("{} ", step.split_once(' ').unwrap().1).starts_with(command))
    });
    assert!(commands.is_empty(), "the suite lacks {commands:?}");
}
