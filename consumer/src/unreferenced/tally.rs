//! The last pass of a search: it counts each folder, and records the files that are unused.

use std::collections::BTreeMap;

use chrono_tz::Tz;
use offcut_rules::folder::Filter;
use offcut_rules::unreferenced::Terms;
use offcut_shared::Result;
use offcut_shared::protocol::census::{Amount, Folder};
use offcut_shared::records::searches::{Outcome, Recording};
use offcut_shared::records::unused_files::Unused;

use super::inventory::{Inventory, Listed, Pass};
use super::judgement::{Answer, FOLDERS, Judgement, Stay};
use crate::executor::BATCH;

const OTHERS: &str = "(others)";

/// How many warnings of each kind a census has.
const WARNED: usize = 10;

/// Gives what keeps the file that a person asked about.
pub(super) async fn count(
    judgement: &mut Judgement<'_>,
    inventory: &mut Inventory,
    recording: &mut Recording<'_>,
    outcome: &mut Outcome,
) -> Result<Option<Answer>> {
    let (mut folders, mut answer, mut pass) = (BTreeMap::<String, Folder>::new(), None, Pass::default());
    outcome.trash.extend(inventory.replaced.iter().map(|entry| (*entry, None)));
    let (mut idle, mut needed) = (IdleSettings::of(judgement.terms), Vec::new());
    let mut unused = Vec::new();
    while let Some(page) = inventory.next(&mut pass).await? {
        for file in page {
            idle.note(judgement, &file);
            answer = answer.or_else(|| judgement.answer(&file));
            let stay = judgement.stay(&file);
            if let Some(entry) = file.entry {
                let used_by = judgement.words(&file).filter(|_| stay >= Stay::Named);
                let warning = |words| format!("{} is in the trash, but {words}, so restore it", file.key);
                needed.extend(used_by.as_ref().filter(|_| needed.len() < WARNED).map(warning));
                outcome.trash.push((entry, used_by));
                continue;
            }
            let mut name = judgement.folder(&file);
            if !folders.contains_key(name) {
                name = if folders.len() < FOLDERS && !name.contains('\0') { name } else { OTHERS };
                folders.entry(name.into()).or_default();
            }
            let Some(folder) = folders.get_mut(name) else { continue };
            let amount = match stay {
                Stay::Unused | Stay::Waiting => &mut folder.waiting,
                Stay::Spared => &mut folder.spared,
                Stay::Named | Stay::Used => &mut folder.in_use,
            };
            amount.add(Amount { files: 1, bytes: file.bytes });
            unused.extend((stay < Stay::Spared).then(|| as_unused(judgement, &file, name)).flatten());
        }
        if unused.len() >= BATCH {
            recording.add(&std::mem::take(&mut unused)).await?;
        }
    }
    if !unused.is_empty() {
        recording.add(&unused).await?;
    }

    let census = &mut outcome.census;
    census.warnings.append(&mut needed);
    census.folders.extend(folders.into_iter().map(|(name, folder)| Folder {
        spared_because: judgement.spared_because.remove(&name).filter(|_| folder.spared.files > 0),
        name,
        ..folder
    }));
    let place = format!("{}{}", judgement.scope.environment.root, census.prefix);
    if census.folders.is_empty() {
        census.warnings.push(format!("no file lies under {place}: check `prefix`, and the root"));
    } else if !judgement.has_use() {
        census.doubt = Some(format!(
            "the source uses none of the files under {place}: check `prefix`, and that this is the right database"
        ));
    } else {
        // Of the guards, only those whose remedy is `abandoned` wait for a person to decide.
        let for_a_person = |folder: &Folder| {
            let why = folder.spared_because.as_ref().filter(|why| why.contains("`abandoned`"))?;
            let files = if folder.spared.files == 1 { "file" } else { "files" };
            Some(format!("kept {} {files} of {}: {why}", folder.spared.files, folder.name))
        };
        census.warnings.extend(Vec::from_iter(census.folders.iter().filter_map(for_a_person).take(WARNED)));
        census.warnings.extend(idle.warnings().take(WARNED));
    }
    Ok(answer)
}

fn as_unused(judgement: &Judgement, file: &Listed, folder: &str) -> Option<Unused> {
    Some(Unused {
        key: file.key.clone(),
        bytes: file.bytes.try_into().ok()?,
        modified: file.modified?,
        folder: folder.into(),
        table_name: judgement.table(file).map(Into::into),
        old_at: judgement.terms.older_than.after(judgement.newest(file)?, Tz::UTC),
        waits_for: judgement.words(file),
    })
}

/// The settings that should keep files, and have matched none so far. Such a one may be mistyped.
struct IdleSettings<'a> {
    globs: Vec<&'a (String, Filter)>,
    is_derived_idle: bool,
}

impl<'a> IdleSettings<'a> {
    fn of(terms: &'a Terms) -> Self {
        Self { globs: terms.exclude.iter().collect(), is_derived_idle: !terms.derived.is_empty() }
    }

    fn note(&mut self, judgement: &Judgement, file: &Listed) {
        self.is_derived_idle &= !judgement.has_relatives(file);
        self.globs.retain(|(_, filter)| !judgement.terms.is_excluded_by(filter, &file.key));
    }

    fn warnings(&self) -> impl Iterator<Item = String> {
        let derived = "`derived` links no file to another: its patterns are paths under the prefix";
        let glob = |(glob, _): &&(String, Filter)| {
            format!(
                "`exclude` has {glob:?}, which matches no file: it is a path under the prefix, and case counts"
            )
        };
        self.is_derived_idle.then(|| derived.into()).into_iter().chain(self.globs.iter().map(glob))
    }
}
