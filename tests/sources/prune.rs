//! `offcut prune`, with no server set.

use std::collections::BTreeMap;

use offcut_consumer::prune::{Pruning, Request};
use offcut_rules::{policy::Policy, root::Root};
use tokio_util::sync::CancellationToken;

use super::*;
use crate::cases;
use crate::harness::instance::{Outcome, binary, outcome};

async fn prune_with(place: &Place, options: BTreeMap<String, String>, below: &str, flags: &str) -> Outcome {
    let mut command = tokio::process::Command::new(binary());
    command.env_clear().envs(place.env()).stdin(std::process::Stdio::null());
    command.arg("prune").arg(format!("{}/{below}", place.root())).args(flags.split_whitespace());
    command.args(options.iter().map(|(key, value)| format!("--option={key}={value}")));
    outcome(command).await
}

async fn prune(place: &Place, flags: &str) -> Value {
    let pruned = prune_with(place, place.options(), "", &format!("{flags} --output json")).await;
    assert_eq!(pruned.code, 0, "{pruned:#?}");
    pruned.json()
}

async fn keeps_what_restic_keeps(place: Place) {
    let mut expected = BTreeSet::new();
    for (number, case) in cases::counts().into_iter().enumerate() {
        let key =
            |backup: &cases::Backup| format!("{number}/db-{}.sql", backup.taken_at.format("%Y%m%dT%H%M%SZ"));
        place.put_many(case.backups.iter().map(key), "data").await;
        expected.extend(case.backups.iter().filter(|backup| case.keep.contains(&backup.name)).map(key));
        let rules = case.policy.to_string().replace("keep_", "--keep-").replace(',', "");
        let pruned =
            prune_with(&place, place.options(), &number.to_string(), &format!("{rules} --delete --yes"))
                .await;
        assert_eq!(pruned.code, 0, "{pruned:#?}");
    }
    assert_eq!(place.keys().await, expected);
}

#[tokio::test]
async fn prune_keeps_what_restic_keeps_on_disk() {
    keeps_what_restic_keeps(Place::disk()).await;
}

#[tokio::test]
async fn prune_keeps_what_restic_keeps_on_minio() {
    keeps_what_restic_keeps(Place::minio().await).await;
}

#[tokio::test]
async fn two_series_in_one_folder_each_keep_their_own_monthly() {
    let place = Place::disk();
    let kept = ["db1-2024-01-20.gz", "db1-2024-02-20.gz", "db2-2024-01-09.gz", "db2-2024-02-09.gz"];
    place.put_many(kept.iter().chain(&["db1-2024-01-10.gz", "db2-2024-02-01.gz"]), "data").await;
    let pruned = prune(&place, "--keep-monthly 2 --delete --yes").await;
    assert_eq!(
        [&pruned["series"][0]["name"], &pruned["series"][1]["name"]],
        ["db1-{date}.gz", "db2-{date}.gz"]
    );
    assert_eq!((place.keys().await, &pruned["files_deleted"]), (set_of(kept), &2.into()));
}

#[tokio::test]
async fn prune_previews_by_default_and_deletes_only_what_it_showed() {
    let place = Place::disk();
    let kept =
        ["a-2024-01-03.tar", "a-2024-01-03.tar.sha256", "a-03-04-2020.tar", "README", "2024/01/02/x/y"];
    let expired = ["a-2024-01-01.tar", "a-2024-01-01.tar.sha256", "2024/01/01/x/y", "2024/01/01/z"];
    place.put_many(kept.iter().chain(&expired).chain(&["a-2024-01-02.tar"]), "data").await;
    std::os::unix::fs::symlink("a-2024-01-02.tar", format!("{}/pinned", place.root())).unwrap();
    let all = place.keys().await;

    let preview = prune_with(&place, BTreeMap::new(), "", "--keep-last 1 --yes").await.stdout;
    for words in ["a-{date}.tar", "is ambiguous", "its name has no date", "pinned stays", "--delete"] {
        assert!(preview.contains(words), "{words}: {preview}");
    }
    for flags in
        ["--keep-last 1 --delete", "--delete --yes", "--policy pro --keep-last 1", "--policy pro --exclude ["]
    {
        assert_eq!(prune_with(&place, BTreeMap::new(), "", flags).await.code, 2, "{flags}");
    }
    assert_eq!(prune_with(&place, BTreeMap::new(), "absent", "--policy pro").await.code, 1);
    assert_eq!(place.keys().await, all);

    let pruned = prune(&place, "--keep-last 1 --delete --yes").await;
    assert_eq!(with_action(&pruned, "delete"), set_of([expired[0], expired[1], "2024/01/01/"]));
    assert_eq!(place.keys().await, &all - &set_of(expired));
}

#[tokio::test]
async fn what_the_filters_leave_out_keeps_its_checksum_and_its_directory() {
    let place = Place::disk();
    let kept = [
        "db-2024-01-01.sql",
        "db-2024-01-01.sql.md5",
        "db-2024-01-03.sql",
        "www-20240101/a",
        "www-20240101/a.keep",
        "www-20240103/a",
        "log-2024-01-01",
        "log-2024-01-02",
    ];
    place
        .put_many(
            kept.iter().chain(&["db-2024-01-02.sql", "db-2024-01-02.sql.md5", "www-20240102/a"]),
            "data",
        )
        .await;
    let filters = "--include *.sql --include www-* --exclude db-2024-01-01.sql --exclude *.keep";
    prune(&place, &format!("--keep-last 1 {filters} --delete --yes")).await;
    assert_eq!(place.keys().await, set_of(kept));
}

#[tokio::test]
async fn modification_times_count_only_when_asked_for() {
    let place = Place::disk();
    for day in 1..=2 {
        place
            .put_aged(
                &format!("backup-{day}.tar"),
                "data",
                format!("2020-01-0{day}T00:00:00Z").parse().unwrap(),
            )
            .await;
    }
    assert_eq!(prune(&place, "--keep-last 1 --delete --yes").await["files_deleted"], 0);
    prune(&place, "--keep-last 1 --time-from mtime --delete --yes").await;
    assert_eq!(place.keys().await, set_of(["backup-2.tar"]));
}

#[tokio::test]
async fn what_changes_while_a_person_reads_the_preview_is_kept() {
    let (place, long_ago) = (Place::disk(), "2020-01-01T00:00:00Z".parse().unwrap());
    let today = format!("db-{}", chrono::Utc::now().format("%F"));
    for key in ["db-2020-01-01", "db-2020-01-02", "db-2020-01-03", "www-2020-01-01/a", &today] {
        place.put_aged(key, "data", long_ago).await;
    }
    let request = Request {
        root: Root::parse(&place.root()).unwrap(),
        options: BTreeMap::new(),
        policy: Policy::built_in("pro").unwrap(),
        names: Default::default(),
    };
    let mut pruning = Pruning::plan(request).await.unwrap();
    assert_eq!(pruning.plan.totals.delete, 4);
    place.put("db-2020-01-01", "anew").await;
    for key in ["db-2020-01-02", "www-2020-01-01/b", "db-2019-01-01"] {
        place.put_aged(key, "moved in with its old time", long_ago).await;
    }
    let mut expected = place.keys().await;
    pruning.delete(&CancellationToken::new(), drop).await;
    expected.remove("db-2020-01-03");
    assert_eq!(place.keys().await, expected);
}

#[tokio::test]
async fn a_failed_listing_deletes_nothing_and_a_denied_delete_is_partial() {
    let place = Place::minio().await;
    place.put_many(["db-2024-01-01", "db-2024-01-02", "db-2024-01-03"], "data").await;
    let proxy = Proxy::before(&place).await;
    let delete =
        async || prune_with(&place, proxy.reroute(place.options()), "", "--keep-last 1 --delete --yes").await;
    // The first page promises a second, which is refused.
    proxy.decide(async |request| match request.query("continuation-token") {
        Some(_) => Fate::error(403, "AccessDenied"),
        None => Fate::Rewrite(Box::new(|page| {
            page.replace(
                "false</IsTruncated>",
                "true</IsTruncated><NextContinuationToken>t</NextContinuationToken>",
            )
        })),
    });
    assert_eq!((delete().await.code, place.keys().await.len()), (1, 3));

    proxy.decide(async |request| match request.is_bulk_delete() {
        true => Fate::FailKeys(vec!["db-2024-01-01".into()], "AccessDenied"),
        false => Fate::Pass,
    });
    assert_eq!((delete().await.code, place.keys().await), (3, set_of(["db-2024-01-01", "db-2024-01-03"])));
}

#[tokio::test]
async fn folders_of_real_tools_come_out_right_at_once_or_with_the_suggested_flags() {
    let mut faults = Vec::new();
    for layout in cases::layouts() {
        let place = Place::disk();
        let path = |file: &str| std::path::Path::new(&place.root()).join(file);
        for file in &layout.files {
            std::fs::create_dir_all(path(file).parent().unwrap()).unwrap();
            match layout.links.get(file) {
                Some(target) => std::os::unix::fs::symlink(target, path(file)).unwrap(),
                None => place.put(file, vec![b'x'; layout.size(file) as usize]).await,
            }
        }
        let mut flags = layout.flags.clone();
        loop {
            let mut command = tokio::process::Command::new(binary());
            command
                .env_clear()
                .args(["prune", &place.root(), "--delete", "--yes", "--output=json"])
                .args(&flags);
            let pruned = outcome(command).await;
            assert_eq!(pruned.code, 0, "{}: {pruned:#?}", layout.name);
            let suggested: Vec<String> =
                serde_json::from_value(pruned.json()["suggested_flags"].take()).unwrap();
            faults.extend(layout.faults(|file| path(file).exists(), suggested.is_empty()));
            if suggested.is_empty() {
                break;
            }
            assert_eq!(flags, layout.flags, "the suggested flags lead to more: {suggested:?}");
            flags.extend(suggested);
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[tokio::test]
async fn the_preview_gives_the_command_for_names_that_it_cannot_read_and_for_another_tools_repository() {
    let place = Place::disk();
    place
        .put_many(["db_13-03-2025.sql", "db_14-03-2025.sql", "repo/hints.12", "repo/data/0/1"], "data")
        .await;
    let preview = prune_with(&place, BTreeMap::new(), "", "--keep-last 1 --delete --yes").await.stdout;
    assert!(
        preview.contains("repo/ is a repository of borg") && preview.contains("`borg prune`"),
        "{preview}"
    );
    let command = preview.lines().find_map(|line| line.trim().strip_prefix("offcut prune ")).unwrap();
    assert_eq!(shlex::split(command).unwrap()[1..], ["--keep-last", "1", "--pattern", "db_%d-%m-%Y.sql"]);

    for bad in ["--pattern db_%Q", "--pattern db_*.sql", "--suspect-below 100"] {
        let refused =
            prune_with(&place, BTreeMap::new(), "", &format!("--keep-last 1 --delete --yes {bad}")).await;
        assert_eq!(refused.code, 2, "{refused:#?}");
    }
    assert_eq!(place.keys().await.len(), 4);
}

#[tokio::test]
async fn a_link_to_an_increment_keeps_its_base() {
    let place = Place::disk();
    let kept =
        ["a-2024-01-01-full.tar", "a-2024-01-02-incr.tar", "a-2024-01-08-full.tar", "a-2024-01-09-incr.tar"];
    place.put_many(kept.iter().chain(&["a-2024-01-03-incr.tar"]), "data").await;
    std::os::unix::fs::symlink(kept[1], format!("{}/audited", place.root())).unwrap();
    prune(&place, "--keep-last 1 --delete --yes").await;
    assert_eq!(place.keys().await, &set_of(kept) | &set_of(["audited"]));
}

#[tokio::test]
async fn an_increment_that_cannot_be_deleted_keeps_its_base() {
    let place = Place::minio().await;
    let kept =
        ["a-2024-01-01-full.tar", "a-2024-01-02-incr.tar", "a-2024-01-08-full.tar", "a-2024-01-09-incr.tar"];
    place.put_many(kept.iter().chain(&["a-2024-01-03-incr.tar"]), "data").await;
    let proxy = Proxy::before(&place).await;
    proxy.decide(async |request| {
        match request.is_delete() && request.deleted_keys()[0].contains("-01-02-") {
            true => Fate::error(403, "AccessDenied"),
            false => Fate::Pass,
        }
    });
    let pruned = prune_with(&place, proxy.reroute(place.options()), "", "--keep-last 1 --delete --yes").await;
    assert_eq!((pruned.code, place.keys().await), (3, set_of(kept)));
    assert!(
        pruned.stdout.contains("kept a-2024-01-01-full.tar: needed by a-2024-01-02-incr.tar"),
        "{pruned:#?}"
    );
}

#[tokio::test]
async fn tiny_dumps_displace_no_good_one_unless_the_guard_is_off() {
    let place = Place::disk();
    place.put_many(["db-2024-01-01.gz", "db-2024-01-02.gz"], [0; 200_000]).await;
    place.put_many(["db-2024-01-03.gz", "db-2024-01-04.gz"], [0; 20]).await;
    let pruned = prune(&place, "--keep-last 1 --delete --yes").await;
    assert_says(&pruned["warnings"], "db-2024-01-04.gz is suspect");
    assert_eq!(place.keys().await, set_of(["db-2024-01-02.gz", "db-2024-01-04.gz"]));
    prune(&place, "--keep-last 1 --suspect-below off --delete --yes").await;
    assert_eq!(place.keys().await, set_of(["db-2024-01-04.gz"]));
}
