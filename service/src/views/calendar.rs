//! All that a site has and has had, with what is to become of each backup.
//!
//! It plans from the catalog's records as they stand, and syncs no source, so its cost is that of one site.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use chrono::{DateTime, Utc};
use offcut_consumer::cleanups::backups::ExpiredBackups;
use offcut_consumer::executor::Depth;
use offcut_consumer::plan::Item;
use offcut_consumer::planner;
use offcut_consumer::scope::Scope;
use offcut_rules::chains::Kind;
use offcut_rules::classes::Tier;
use offcut_rules::policy::Policy;
use offcut_shared::Result;
use offcut_shared::protocol::job::Subject;
use offcut_shared::records::holds;
use offcut_shared::records::sites::{self, Entry, Family, Site};
use offcut_shared::views::sites::{FormerBackup, former_backups};
use offcut_storage::Content;
use uuid::Uuid;

use crate::operations::Operations;
use crate::why::falls_due;

/// How many of the backups that have gone are shown.
const FORMER: i64 = 10_000;

pub struct Calendar {
    pub site: Site,
    /// `None` if the site names no policy that exists.
    pub policy: Option<Policy>,
    /// The reason of the hold on the whole site.
    pub hold: Option<String>,
    /// Oldest first.
    pub backups: Vec<Backup>,
    pub warnings: Vec<String>,
    family: Option<Arc<Family>>,
    as_of: DateTime<Utc>,
}

/// From the safest to the furthest gone.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fate {
    Held,
    Kept,
    /// It stays only because a backup that is kept builds on it, or is in its set.
    Needed,
    Due,
    /// It can be brought back until this time.
    Trashed(DateTime<Utc>),
    Deleted(DateTime<Utc>),
}

#[derive(Debug)]
pub struct Backup {
    /// `None` once it has gone.
    pub record: Option<i64>,
    pub location: String,
    pub taken_at: DateTime<Utc>,
    pub bytes: Option<i64>,
    pub kind: Option<Kind>,
    pub parent: Option<String>,
    /// The store's name for its class, unless that is the standard one.
    pub class: Option<String>,
    pub move_to: Option<Tier>,
    /// It has a record, and the store says that it has no such file.
    pub is_missing: bool,
    pub fate: Fate,
    pub reason: String,
    /// The run that deleted it.
    pub run: Option<Uuid>,
}

impl Backup {
    fn recorded(scope: &Scope, entry: &Entry, item: Item) -> Self {
        let fate = match item.rule {
            _ if item.goes() => Fate::Due,
            "hold" => Fate::Held,
            "needed" | "set" => Fate::Needed,
            _ => Fate::Kept,
        };
        Self {
            record: Some(entry.id),
            location: item.location,
            taken_at: entry.taken_at,
            bytes: item.bytes,
            kind: entry.links.kind,
            parent: entry.links.parent.as_deref().map(|parent| scope.environment.root.shorten(parent).into()),
            class: None,
            move_to: item.move_to,
            is_missing: false,
            fate,
            reason: item.reason,
            run: None,
        }
    }

    fn former(scope: &Scope, former: FormerBackup) -> Self {
        Self {
            record: None,
            location: scope.environment.root.shorten(&former.location).into(),
            taken_at: former.taken_at,
            bytes: Some(former.bytes),
            kind: former.kind.and_then(|kind| kind.parse().ok()),
            parent: None,
            class: None,
            move_to: None,
            is_missing: false,
            fate: former.trashed_until.map_or(Fate::Deleted(former.deleted_at), Fate::Trashed),
            reason: former.reason,
            run: former.run,
        }
    }
}

impl Calendar {
    /// By record, when each of these backups falls due if no newer one displaces it first, as `why` says. It has none
    /// for a backup that is held, or that no passing of time makes due.
    pub async fn due_times(&self, backups: &[&Backup]) -> Result<HashMap<i64, DateTime<Utc>>> {
        let timed = backups.iter().filter(|backup| matches!(backup.fate, Fate::Kept | Fate::Needed));
        let (ids, now) = (Vec::from_iter(timed.filter_map(|backup| backup.record)), self.as_of);
        let Some(family) = self.family.clone() else { return Ok(HashMap::new()) };
        Ok(tokio::task::spawn_blocking(move || falls_due(&family, &ids, now)).await?)
    }
}

impl Operations {
    pub async fn site_calendar(&self, env: &str, name: &str) -> Result<Calendar> {
        let (site, scope) = (self.site(env, name).await?, self.scope(env, None).await?);
        let (catalog, environment) = (&self.catalog, &scope.environment);
        let ids = Vec::from_iter(sites::id(catalog, environment, name).await?);
        let page = Vec::from_iter(ids.iter().copied().map(Subject::Id));
        let section = planner::plan_page(&scope, &ExpiredBackups, &page, Depth::Preview).await?;
        let family = sites::families(&mut *catalog.connection().await?, &ids).await?.pop();

        let entries: HashMap<_, _> =
            family.iter().flat_map(Family::entries).map(|entry| (entry.id, entry)).collect();
        let recorded = |item: Item| Some(Backup::recorded(&scope, entries.get(&item.record?)?, item));
        let mut backups = Vec::from_iter(section.items.into_iter().filter_map(recorded));
        let mut warnings = [section.findings.failures, section.findings.warnings].concat();
        warnings.extend(look_in_store(&scope, &mut backups).await);

        let present: HashSet<_> = entries.values().map(|entry| (&entry.location, entry.taken_at)).collect();
        let mut former = former_backups(catalog, environment.id, name, FORMER).await?;
        former.retain(|gone| !present.contains(&(&gone.location, gone.taken_at)));
        backups.extend(former.into_iter().map(|gone| Backup::former(&scope, gone)));
        backups.sort_by_key(|backup| backup.taken_at);
        Ok(Calendar {
            site,
            policy: family.as_ref().and_then(|family| family.sites[0].policy()),
            hold: holds::on_site(catalog, environment.id, name).await?,
            backups,
            warnings,
            family: family.map(Arc::new),
            as_of: scope.as_of,
        })
    }
}

/// Notes each backup's class, and whether it is there. Gives a warning if the store did not answer for all.
async fn look_in_store(scope: &Scope, backups: &mut [Backup]) -> Option<String> {
    let root = &scope.environment.root;
    let keyed = backups.iter_mut().filter_map(|backup| Some((root.key_of(&backup.location).ok()?, backup)));
    let (keys, backups): (Vec<_>, Vec<_>) = keyed.unzip();
    let mut warning = None;
    for (backup, survey) in backups.into_iter().zip(scope.store.survey(&keys).await) {
        match survey {
            Ok(survey) => {
                backup.is_missing = survey.content == Content::Missing;
                backup.bytes = backup.bytes.or((!backup.is_missing).then_some(survey.measure.bytes as i64));
                backup.class =
                    survey.stored.into_iter().max_by_key(|part| part.bytes).and_then(|part| part.class);
            }
            Err(error) => warning = Some(format!("some backups could not be looked for: {error}")),
        }
    }
    warning
}
