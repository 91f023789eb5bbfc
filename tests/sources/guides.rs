//! The guides' commands, run as they are typed.

use super::*;
use crate::harness::guide::follow;

#[tokio::test]
async fn the_guide_for_a_folder_of_dumps_works_as_typed() {
    let (offcut, place) = beside("dumps").await;
    let dumps = |name: &str, days: &[u32]| {
        BTreeSet::from_iter(days.iter().map(|day| format!("{name}-2024-01-{day:02}.sql.gz")))
    };
    let (all, kept) = (Vec::from_iter(1..=10), [1, 4, 5, 6, 7, 8, 9, 10]);
    for name in ["shop", "blog", "wiki"] {
        place.put_many(dumps(name, &all), "data").await;
    }
    follow(&offcut, include_str!("../../docs/guides/dumps.md")).await;
    assert_eq!(place.keys().await, &(&dumps("shop", &kept) | &dumps("blog", &kept)) | &dumps("wiki", &all));
}

#[tokio::test]
async fn the_guide_for_your_own_tables_works_as_typed() {
    let ((offcut, place), theirs) = (beside("storage").await, Theirs::mysql().await);
    theirs.create_hosting().await;
    theirs.add_site(&place, 1, &[1]).await;
    theirs.add_site(&place, 2, &[2]).await;
    offcut.set("WEBSITE_DATABASE_URL", &theirs.url);
    follow(&offcut, include_str!("../../docs/guides/own-tables.md")).await;
    let kept = set_of(["backups/1/new.tar", "backups/2/new.tar", "backups/2/old-2.tar"]);
    assert_eq!((theirs.archives().await, place.keys().await), (kept.clone(), kept));
}
