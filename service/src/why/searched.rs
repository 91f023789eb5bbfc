//! What a search says of a file, for a source that has an `[unreferenced]` or an `[iceberg]` part.

use offcut_consumer::cleanups::unreferenced::UnreferencedFiles;
use offcut_consumer::executor::Depth;
use offcut_consumer::plan::{Item, Kind, Reason};
use offcut_consumer::scope::Scope;
use offcut_consumer::unreferenced::Answer;
use offcut_consumer::{planner, unreferenced};
use offcut_shared::Result;
use offcut_shared::protocol::job::Subject;
use offcut_shared::records::{searches, unused_files};

#[derive(Default)]
pub(super) struct Searched {
    /// The columns, or the Iceberg table, that use the file.
    pub used_by: Option<String>,
    /// The verdict on a file that nothing uses.
    pub item: Option<Item>,
}

pub(super) async fn about(scope: &Scope, key: &str) -> Result<Searched> {
    if !unreferenced::terms(scope).await?.is_some_and(|terms| key.starts_with(&terms.prefix)) {
        return Ok(Searched { used_by: unreferenced::table_keeping(scope, key).await?, item: None });
    }
    let kept = |rule, words| {
        let item = Item::new(Kind::Unreferenced, key.into(), Reason::Other { rule, goes: false, words });
        Searched { used_by: None, item: Some(item) }
    };
    let answer = unreferenced::search(scope, Some(key)).await?;
    let (id, mut connection) = (scope.environment.id, scope.catalog.connection().await?);
    let doubt = searches::latest(&mut connection, id).await?.and_then(|search| search.doubt);
    let sighting = unused_files::by_keys(&mut connection, id, &[key]).await?.pop();
    drop(connection);
    Ok(match (answer, doubt, sighting) {
        (Some(Answer { is_in_use: true, words }), ..) => Searched { used_by: Some(words), item: None },
        (_, Some(doubt), _) => kept("doubt", doubt),
        (Some(Answer { words, .. }), ..) => kept("spared", words),
        (.., Some(sighting)) => {
            let mut section =
                planner::plan_page(scope, &UnreferencedFiles, &[Subject::Id(sighting.id)], Depth::Preview)
                    .await?;
            Searched { used_by: None, item: section.items.pop() }
        }
        _ => Searched::default(),
    })
}
