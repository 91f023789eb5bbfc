//! The last pass of a search: it counts each folder, and records the files that are unused.

use std::collections::BTreeMap;

use chrono_tz::Tz;
use offcut_shared::Result;
use offcut_shared::protocol::census::{Amount, Folder};
use offcut_shared::records::searches::{Outcome, Recording};
use offcut_shared::records::unused_files::Unused;

use super::inventory::{Inventory, Listed, Pass};
use super::judgement::{Answer, FOLDERS, Judgement, Stay};

const OTHERS: &str = "(others)";

/// How many folders that are spared whole the warnings name.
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
    while let Some(page) = inventory.next(&mut pass).await? {
        let mut unused = Vec::new();
        for file in page {
            answer = answer.or_else(|| judgement.answer(&file));
            let stay = judgement.stay(&file);
            if let Some(entry) = file.entry {
                outcome.trash.push((entry, judgement.words(&file).filter(|_| stay >= Stay::Named)));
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
        if !unused.is_empty() {
            recording.add(&unused).await?;
        }
    }

    let census = &mut outcome.census;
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
            Some(format!("kept {} files of {}: {why}", folder.spared.files, folder.name))
        };
        census.warnings.extend(Vec::from_iter(census.folders.iter().filter_map(for_a_person).take(WARNED)));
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
