//! Keepers are proven: a site loses nothing on the strength of an archive that is not there.

use chrono::{DateTime, Utc};

use crate::{
    policy::Policy,
    retention::{Backup, Verdict, Warning, decide_without},
};

/// What storage showed at a backup's location.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Archive {
    Missing,
    Empty,
    Present,
}

/// Turns deletions into keeps where they leaned on a missing or empty keeper. It never does the reverse.
pub fn prove(
    policy: &Policy,
    backups: &[Backup],
    archives: &[Archive],
    as_of: DateTime<Utc>,
    verdicts: &mut [Verdict],
) -> Vec<Warning> {
    if archives.iter().all(|archive| *archive == Archive::Missing) {
        verdicts
            .iter_mut()
            .filter(|verdict| !verdict.keeps())
            .for_each(|verdict| *verdict = Verdict::SiteAbsent);
        return vec![Warning::SiteAbsent];
    }
    let any_present = archives.contains(&Archive::Present);
    let unsound: Vec<usize> = (0..backups.len())
        .filter(|&at| backups[at].done && backups[at].taken_at <= as_of)
        .filter(|&at| archives[at] == Archive::Missing || (archives[at] == Archive::Empty && any_present))
        .collect();
    // A held backup fills its rules like any other, so it has to be sound too.
    let keepers: Vec<usize> = unsound.iter().copied().filter(|&at| verdicts[at].keeps()).collect();
    if keepers.is_empty() {
        return Vec::new();
    }
    // The stand-in may be unsound too, so decide once without the keepers and once without them all.
    for without in [&keepers, &unsound] {
        let mut times: Vec<_> = without.iter().map(|&at| backups[at].taken_at).collect();
        times.sort_unstable();
        for (verdict, again) in verdicts.iter_mut().zip(decide_without(policy, backups, as_of, &times)) {
            if again.keeps() && !verdict.keeps() {
                *verdict = Verdict::StandIn;
            }
        }
    }
    let warning = |at| {
        if archives[at] == Archive::Missing { Warning::KeeperMissing(at) } else { Warning::KeeperEmpty(at) }
    };
    keepers.into_iter().map(warning).collect()
}
