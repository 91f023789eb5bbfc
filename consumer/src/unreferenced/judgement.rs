//! What keeps each listed file. Whatever keeps one file of a family keeps them all.

use std::collections::{HashMap, HashSet};
use std::hash::BuildHasher;
use std::sync::Arc;

use chrono::{DateTime, Utc};
use foldhash::quality::RandomState;
use offcut_rules::layout::table_directory;
use offcut_rules::root::MAX_LOCATION_BYTES;
use offcut_rules::unreferenced::families::{Families, Matchmaker};
use offcut_rules::unreferenced::folders::FolderUse;
use offcut_rules::unreferenced::{Terms, checksummed, is_hidden_in_table, is_housekeeping, name_of};
use offcut_shared::Result;
use offcut_shared::protocol::Audience;
use offcut_shared::safety::place::Place;
use offcut_shared::safety::protections::{self, Protection, ProtectionKind};

use super::inventory::{Inventory, Listed, Pass};
use super::names::FoundNames;
use super::warehouse::{Treatment, Warehouse};
use crate::executor::BATCH;
use crate::plan::Objection;
use crate::scope::Scope;

/// The most rows of a census, before the one that has all the rest.
pub(super) const FOLDERS: usize = 1000;

const EXCLUDED: &str = "`exclude` names it";

/// How surely a family stays. A later one prevails.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Stay {
    Unused,
    /// It is unused, and stays for a time. Its grace runs meanwhile.
    Waiting,
    /// It is not known to be in use, and a guard keeps it.
    Spared,
    /// It counts as in use, but that may be chance or another's use.
    Named,
    /// The source uses it, which also shows that the source knows of its folder.
    Used,
}

/// What keeps the file that a person asked about.
pub struct Answer {
    pub is_in_use: bool,
    pub words: String,
}

/// Why a family stays.
struct Ground {
    /// The key of the file that it is about, if that has relatives.
    key: Option<Box<str>>,
    words: Arc<str>,
}

pub(super) struct Judgement<'a> {
    pub scope: &'a Scope,
    pub terms: &'a Terms,
    pub names: Option<FoundNames>,
    warehouse: Option<Warehouse>,
    asked: Option<&'a str>,
    /// The use of the asked file itself, which says more than a relative's.
    own_use: Option<String>,
    families: Families,
    /// These are kept by the head of each family.
    stays: Vec<Stay>,
    /// Only for a family that waits, or has to be explained.
    grounds: HashMap<usize, Ground>,
    explained: HashSet<usize>,
    /// When the newest file of each unused family of several was written.
    newest: HashMap<usize, DateTime<Utc>>,
    /// The words that were last kept. Neighbours mostly stay for the same reason, and share them.
    last_words: Arc<str>,
    /// For the first rows of the census, what spares the first file that is spared for its own sake.
    pub spared_because: HashMap<String, String>,
    /// What the source uses in each folder, by the folder's hash.
    used_in: HashMap<u64, FolderUse>,
    salt: RandomState,
}

impl<'a> Judgement<'a> {
    pub async fn reach(
        scope: &'a Scope,
        terms: &'a Terms,
        inventory: &mut Inventory,
        names: Option<FoundNames>,
        warehouse: Option<Warehouse>,
        asked: Option<&'a str>,
    ) -> Result<Self> {
        let (families, stays) =
            (families(terms, inventory).await?, vec![Stay::Unused; inventory.count as usize]);
        let (own_use, grounds, explained, newest, last_words, spared_because, used_in, salt) =
            Default::default();
        let mut judgement = Self {
            scope,
            terms,
            names,
            warehouse,
            asked,
            own_use,
            families,
            stays,
            grounds,
            explained,
            newest,
            last_words,
            spared_because,
            used_in,
            salt,
        };
        if asked.is_some() || inventory.has_trash {
            judgement.each(inventory, Self::note_whether_explained).await?;
        }
        judgement.each(inventory, Self::weigh_uses).await?;
        let (mut pass, mut in_question) = (Pass::default(), Vec::new());
        while let Some(mut page) = inventory.next(&mut pass).await? {
            page.retain(|file| {
                file.entry.is_none() && judgement.stay(file) < Stay::Used && !judgement.spare(file, inventory)
            });
            in_question.append(&mut page);
            if in_question.len() >= BATCH {
                judgement.weigh_protections(&std::mem::take(&mut in_question)).await?;
            }
        }
        judgement.weigh_protections(&in_question).await?;
        judgement.each(inventory, Self::count_use).await?;
        judgement.each(inventory, Self::guard_folder).await?;
        Ok(judgement)
    }

    async fn each(&mut self, inventory: &mut Inventory, step: fn(&mut Self, &Listed)) -> Result<()> {
        let mut pass = Pass::default();
        while let Some(page) = inventory.next(&mut pass).await? {
            page.iter().for_each(|file| step(self, file));
        }
        Ok(())
    }

    pub fn stay(&self, file: &Listed) -> Stay {
        self.stays[self.families.head(file.number)]
    }

    /// Notes something that keeps a file. Its words are made only if somebody will read them.
    fn raise(&mut self, file: &Listed, stay: Stay, words: impl Fn(&Self) -> String) {
        let head = self.families.head(file.number);
        if stay >= Stay::Named && self.asked == Some(&file.key) {
            self.own_use = self.own_use.take().or_else(|| Some(words(self)));
        }
        if stay <= self.stays[head] {
            return;
        }
        self.stays[head] = stay;
        let words = |own: &Self| words(own).replace('\0', "");
        if stay == Stay::Spared
            && self.spared_because.len() < FOLDERS
            && !self.spared_because.contains_key(self.folder(file))
        {
            self.spared_because.insert(self.folder(file).into(), words(self));
        }
        if stay == Stay::Waiting || self.explained.contains(&head) {
            let words = words(self);
            if *self.last_words != words {
                self.last_words = words.into();
            }
            let key = self.families.has_relatives(file.number).then(|| file.key.as_str().into());
            self.grounds.insert(head, Ground { key, words: self.last_words.clone() });
        }
    }

    /// What keeps a file, if it is the one that a person asked about, and more than its grace does.
    pub fn answer(&self, file: &Listed) -> Option<Answer> {
        let stay =
            Some(self.stay(file)).filter(|stay| *stay >= Stay::Spared && self.asked == Some(&file.key))?;
        Some(Answer {
            is_in_use: stay >= Stay::Named,
            words: self.own_use.clone().or_else(|| self.words(file))?,
        })
    }

    /// Why a file stays, if it waits or had to be explained.
    pub fn words(&self, file: &Listed) -> Option<String> {
        Some(match self.grounds.get(&self.families.head(file.number))? {
            Ground { key: Some(key), words } if **key != file.key => {
                format!("it goes with {key}, which stays: {words}")
            }
            Ground { words, .. } => words.to_string(),
        })
    }

    pub fn has_relatives(&self, file: &Listed) -> bool {
        self.families.has_relatives(file.number)
    }

    /// When the newest file of a file's family was written.
    pub fn newest(&self, file: &Listed) -> Option<DateTime<Utc>> {
        self.newest.get(&self.families.head(file.number)).copied().or(file.modified)
    }

    /// The Iceberg table in whose directories a file lies.
    pub fn table(&self, file: &Listed) -> Option<&str> {
        Some(self.warehouse.as_ref()?.territory(&file.key)?.0)
    }

    /// The name of the census's row for a file.
    pub fn folder<'f>(&'f self, file: &'f Listed) -> &'f str {
        let claimant = self.warehouse.as_ref().and_then(|warehouse| warehouse.claimant(file.number));
        let table =
            claimant.filter(|own| own.is_live).map(|own| own.name.as_str()).or_else(|| self.table(file));
        let path = self.terms.path(&file.key);
        table.unwrap_or_else(|| path.find('/').map_or(".", |end| &path[..=end]))
    }

    /// Whether the source uses any listed file at all.
    pub fn has_use(&self) -> bool {
        !self.used_in.is_empty()
    }

    fn note_whether_explained(&mut self, file: &Listed) {
        if file.entry.is_some() || self.asked == Some(&file.key) {
            self.explained.insert(self.families.head(file.number));
        }
    }

    fn weigh_uses(&mut self, file: &Listed) {
        if file.entry.is_some() && self.terms.excludes(&file.key) {
            self.raise(file, Stay::Named, |_| EXCLUDED.into());
        }
        if let Some(claimant) = self.warehouse.as_ref().and_then(|warehouse| warehouse.claimant(file.number))
        {
            let stay = match (claimant.is_live, file.entry) {
                (true, _) => Stay::Used,
                (false, Some(_)) => Stay::Named,
                (false, None) => Stay::Spared,
            };
            let words = |own: &Self| {
                own.warehouse
                    .iter()
                    .filter_map(|all| Some(all.claimant(file.number)?.words.as_str()))
                    .collect()
            };
            self.raise(file, stay, words);
        }
        let Some(names) = &mut self.names else { return };
        let Some(mention) = names.mention(&file.key) else { return };
        if file.entry.is_none() {
            names.count(mention);
        }
        let stay = if mention.is_firm { Stay::Used } else { Stay::Named };
        self.raise(file, stay, |own| own.names.iter().map(|names| names.words(mention)).collect());
    }

    /// Applies the guards that need only the file itself, and says whether one spares it.
    fn spare(&mut self, file: &Listed, inventory: &Inventory) -> bool {
        let (key, warehouse) = (file.key.as_str(), self.warehouse.as_ref());
        let treatment = warehouse.and_then(|all| all.territory(key)).map(|(_, treatment)| treatment.clone());
        let is_hidden = |warehouse: &Warehouse| {
            is_hidden_in_table(warehouse.path_in_table(&checksummed(key).unwrap_or(key.into())))
        };
        let why = match &treatment {
            _ if self.terms.excludes(key) => Some(EXCLUDED),
            _ if file.modified.is_none() => Some("its age is unknown"),
            _ if key.contains('\0')
                || self.scope.environment.root.url().len() + key.len() > MAX_LOCATION_BYTES =>
            {
                Some("its name cannot be recorded")
            }
            Some(Treatment::Spared(words)) => Some(words.as_str()),
            Some(Treatment::Dropped(at)) if file.modified > Some(*at) && !self.terms.is_abandoned(key) => {
                Some("it was written after the table in whose directory it lies was dropped")
            }
            Some(_) => {
                warehouse.is_some_and(is_hidden).then_some("its path has a part that begins with `_` or `.`")
            }
            None if warehouse.is_some() && self.names.is_none() && !self.terms.is_abandoned(key) => {
                Some("it lies in no table's directories")
            }
            None if is_housekeeping(key) => Some("it is hidden, or a web server reads it by its name"),
            None => table_directory(key).map(|_| "it lies in a table directory, which only goes whole"),
        };
        match (inventory.spares(key).or(why), &treatment) {
            (Some(why), _) => self.raise(file, Stay::Spared, |_| why.into()),
            (None, Some(Treatment::Waits(words))) => self.raise(file, Stay::Waiting, |_| words.clone()),
            (None, _) => {}
        }
        inventory.spares(key).or(why).is_some()
    }

    /// The executor asks the catalog again. Asking here keeps families whole, and files in use out of the catalog.
    async fn weigh_protections(&mut self, files: &[Listed]) -> Result<()> {
        if files.is_empty() {
            return Ok(());
        }
        let (scope, own) = (self.scope, self.scope.environment.id);
        let places =
            Place::all(files.iter().map(|file| format!("{}{}", scope.environment.root, file.key)).collect())
                .await?;
        let asked = Vec::from_iter(places.iter().map(|place| (place, None)));
        let found =
            protections::overlapping(&mut *scope.catalog.connection().await?, scope.asker(true), &asked)
                .await?;
        let stay = |by: &Protection| match by.kind {
            _ if by.vanished_at.is_some() => Stay::Waiting,
            ProtectionKind::Hold => Stay::Waiting,
            ProtectionKind::Area | ProtectionKind::Trash => Stay::Spared,
            ProtectionKind::Reference if by.environment_id == own => Stay::Used,
            _ => Stay::Named,
        };
        for ((file, place), all) in files.iter().zip(&places).zip(found) {
            if let Some(by) = all.iter().filter(|by| !by.is_cataloged_by(own)).max_by_key(|by| stay(by)) {
                // These words are stored, and a tenant may read them.
                self.raise(file, stay(by), |_| {
                    Objection::namer(scope, &place.location, &[])(by).words(Audience::Tenant)
                });
            }
        }
        Ok(())
    }

    fn count_use(&mut self, file: &Listed) {
        if file.entry.is_some() || self.stay(file) != Stay::Used || is_housekeeping(&file.key) {
            return;
        }
        let folder = self.used_in.entry(self.salt.hash_one(self.terms.folder(&file.key))).or_default();
        let names = self.names.as_mut().filter(|_| !folder.is_known());
        let is_shared = names.and_then(|names| names.mention(&file.key)).is_some_and(|own| own.is_shared);
        folder.add(is_shared.then(|| name_of(&file.key)));
    }

    /// Spares a file whose folder the source seems not to know, and notes the age of any other that may go.
    fn guard_folder(&mut self, file: &Listed) {
        let Some(modified) = file.modified.filter(|_| self.stay(file) < Stay::Spared) else { return };
        if self.families.has_relatives(file.number) {
            let newest = self.newest.entry(self.families.head(file.number)).or_insert(modified);
            *newest = modified.max(*newest);
        }
        let folder = self.terms.folder(&file.key);
        if folder.is_empty() || self.table(file).is_some() || self.terms.is_abandoned(&file.key) {
            return;
        }
        let missing = self.names.as_ref().map_or(0, |names| names.missing_in(folder));
        let used = self.used_in.get(&self.salt.hash_one(folder));
        if let Some(doubt) = used.unwrap_or(&FolderUse::default()).doubt(folder, missing) {
            self.raise(file, Stay::Spared, |_| doubt.clone());
        }
    }
}

async fn families(terms: &Terms, inventory: &mut Inventory) -> Result<Families> {
    let mut matchmaker = Matchmaker::new(&terms.derived, inventory.count);
    for offer in [Matchmaker::offer_derived, Matchmaker::offer_original] {
        let mut pass = Pass::default();
        while !terms.derived.is_empty()
            && let Some(page) = inventory.next(&mut pass).await?
        {
            page.iter().for_each(|file| offer(&mut matchmaker, file.number, terms.path(&file.key)));
        }
    }
    Ok(matchmaker.into_families())
}
