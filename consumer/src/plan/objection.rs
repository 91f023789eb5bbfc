//! Why a location that is due stays.

use std::sync::Arc;

use chrono::SecondsFormat;
use offcut_rules::location::{Reading, overlaps_plainly};
use offcut_shared::protocol::Audience;
use offcut_shared::protocol::cause::Cause;
use offcut_shared::protocol::record::TableState;
use offcut_shared::safety::holds::Holds;
use offcut_shared::safety::place::Place;
use offcut_shared::safety::protections::{FOLLOWED, IN_CATALOG, Protection, ProtectionKind};

use crate::scope::Scope;

#[derive(Debug, Clone)]
pub enum Objection {
    /// Something in the catalog overlaps the location.
    Protected {
        by: Arc<Protection>,
        overlap: Overlap,
        /// Whether the protection is another environment's.
        is_foreign: bool,
        /// Whether the location, as plainly written, overlaps a record or a root, and so is no leftover.
        is_owned: bool,
    },
    /// This other key stays, and is a link to the location or another spelling of it.
    Alias(String),
    InTableDirectory,
    AnotherDeletion,
    /// The grounds of the proposal have changed since the sweep. That is routine, so nobody is warned.
    Stale(&'static str),
    /// A cleanup, a source or the tenant boundary objects. Its words name nothing of another environment.
    Doubt(String),
}

#[derive(Debug, Clone, Copy)]
pub enum Overlap {
    Plain,
    OtherReading,
    /// The protection is an area with no records, and the whole root lies in it.
    AroundRoot,
}

impl Objection {
    /// Gives a function that makes the objection of any one of `all` the protections of a location.
    pub fn namer<'a>(
        scope: &'a Scope,
        location: &'a str,
        all: &'a [Arc<Protection>],
    ) -> impl Fn(&Arc<Protection>) -> Self + 'a {
        use ProtectionKind::{Area, Hold, Listing};

        let is_plain = |protection: &Protection| overlaps_plainly(&protection.location, location);
        let is_owned =
            all.iter().any(|other| !matches!(other.kind, Hold | Area | Listing) && is_plain(other));
        let around_root = all.iter().find(|other| {
            other.kind == Area && scope.root.is_within(&Reading::stored(other.reading.clone()))
        });
        move |by| {
            let (by, overlap) = match around_root {
                Some(area) => (area, Overlap::AroundRoot),
                None => (by, if is_plain(by) { Overlap::Plain } else { Overlap::OtherReading }),
            };
            Self::Protected {
                by: by.clone(),
                overlap,
                is_foreign: by.environment_id != scope.environment.id,
                is_owned,
            }
        }
    }

    /// The objection of a hold on a place, if there is such a hold.
    pub fn of_hold(scope: &Scope, holds: &Holds, place: &Place) -> Option<Self> {
        holds.on(place.readings()).map(Self::namer(scope, &place.location, &[]))
    }

    pub fn words(&self, audience: Audience) -> String {
        match self {
            Self::Protected { is_foreign: true, .. } if audience == Audience::Tenant => {
                "another environment uses this location".into()
            }
            Self::Protected { by, overlap, .. } => {
                let more = match overlap {
                    Overlap::Plain => "",
                    Overlap::OtherReading => ", and that may be another spelling of this place",
                    Overlap::AroundRoot => {
                        ", and this environment's root lies in it: move the environment to its own root"
                    }
                };
                format!("{} {}{more}", by.location, role(by))
            }
            Self::Alias(key) => format!("{key} stays, and is a link to it or another spelling"),
            Self::InTableDirectory => {
                "it lies in a table directory, which only `offcut env orphaned-locations` deletes".into()
            }
            Self::AnotherDeletion => "another deletion is at work there, or a move".into(),
            Self::Stale(words) => words.to_string(),
            Self::Doubt(words) => words.clone(),
        }
    }

    /// Logs that a due location stays, and gives the warning for its run. A tenant may read that warning, so only
    /// the log names what is another environment's.
    pub fn report(&self, cause: &Cause, shown: &str) -> String {
        let words = self.words(Audience::Instance);
        match cause {
            Cause::DroppedTable | Cause::AbandonedClaim => {
                tracing::warn!("The table location sweep left {shown} alone: {words}")
            }
            _ => tracing::warn!("Kept {shown}: {words}"),
        }
        let what = match cause {
            Cause::ClassMove => "did not move",
            Cause::OldVersions => "kept old versions of",
            _ => "kept",
        };
        format!("{what} {shown}: {}", self.words(Audience::Tenant))
    }
}

fn role(protection: &Protection) -> String {
    let (environment, label) = (&protection.environment, protection.label.as_deref().unwrap_or_default());
    let until =
        protection.until.map(|until| format!(" until {}", until.to_rfc3339_opts(SecondsFormat::Secs, true)));
    let until = until.unwrap_or_default();
    match protection.kind {
        ProtectionKind::Hold => format!("has a hold in environment {environment} ({label})"),
        ProtectionKind::Backup => format!("is a backup of the site {label:?} in environment {environment}"),
        ProtectionKind::Table => {
            let state = protection.table_state.unwrap_or(TableState::Live);
            let external = if protection.managed == Some(false) { " external" } else { "" };
            format!("is used by the {state}{external} table {label:?} of environment {environment}{until}")
        }
        ProtectionKind::Row => {
            format!("is named by a row in the source of environment {environment} ({label})")
        }
        ProtectionKind::Reference if [IN_CATALOG, FOLLOWED].contains(&label) => {
            format!("is used by {label} of environment {environment}")
        }
        ProtectionKind::Reference => format!("is a reference in the source of environment {environment}"),
        ProtectionKind::Listing => format!("is the listing prefix of environment {environment}"),
        ProtectionKind::Area => {
            format!("is where environment {environment} keeps files that have no records{until}")
        }
        ProtectionKind::Trash => format!("is in the trash of environment {environment}{until}"),
        ProtectionKind::Root => format!("is the root of environment {environment}{until}"),
    }
}
