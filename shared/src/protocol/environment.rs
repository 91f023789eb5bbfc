//! An environment: a storage root with its schedule, its mode and its other settings.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use chrono_tz::Tz;
use offcut_rules::classes::{Classes, Tier, Vendor};
use offcut_rules::root::Root;
use offcut_rules::schedule::Schedule;
use offcut_rules::span::Span;
use serde::{Deserialize, Serialize};
use sqlx::postgres::PgRow;
use sqlx::types::Json;
use sqlx::{FromRow, Row};
use uuid::Uuid;

use super::named_enum;
use crate::{Code, Result};

named_enum! {
    Mode {
        /// Scheduled runs only plan and scan. A person's commands still delete.
        Report,
        Enforce,
        /// Nothing deletes.
        Paused,
    }
}

named_enum! {
    /// The class by which files are priced when the store lists them as standard, or names no class.
    StorageClass { Standard, Infrequent, Cool, Cold, Nearline, Coldline, Archive, Glacier, DeepArchive }
}

named_enum! {
    /// Whether history is folded only as far as it has been exported.
    HistoryExport { Optional, Required }
}

#[derive(Debug, Clone, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Environment {
    #[serde(skip)]
    pub id: i64,
    #[serde(skip)]
    pub uid: Uuid,
    pub name: String,
    #[schema(value_type = String)]
    pub root: Root,
    pub options: BTreeMap<String, String>,
    /// Null when it is off.
    pub schedule: Option<String>,
    #[schema(value_type = String)]
    pub timezone: Tz,
    pub next_slot: Option<DateTime<Utc>>,
    pub mode: Mode,
    /// A percentage. Null when it is off.
    pub brake: Option<u8>,
    /// How long a dropped table, or the environment itself, can be brought back. It does not cover backups.
    #[schema(value_type = String)]
    pub undo: Span,
    /// How long what is deleted can be brought back. Null when the trash is off.
    #[schema(value_type = Option<String>)]
    pub trash: Option<Span>,
    /// Delete requests a second, for the whole pool. Null when there is no limit.
    pub delete_rate: Option<i32>,
    /// In US dollars. Null for the provider's default.
    pub price_per_gb_month: Option<f64>,
    pub storage_class: StorageClass,
    /// The classes that stand for `cool`, `cold` and `archive` in place of the provider's defaults.
    #[schema(value_type = BTreeMap<String, String>)]
    pub classes: BTreeMap<Tier, String>,
    /// How long after Offcut's own deletions and moves their old versions go. Null when they stay.
    #[schema(value_type = Option<String>)]
    pub old_versions: Option<Span>,
    /// How long an unfinished upload may have no new part before it is aborted. Null when none is.
    #[schema(value_type = Option<String>)]
    pub stale_uploads: Option<Span>,
    /// How long deletions are remembered one by one, before they are folded into daily totals. Null for ever.
    #[schema(value_type = Option<String>)]
    pub history: Option<Span>,
    pub history_export: HistoryExport,
    /// The checkpoint: every audit entry before this time is in an export.
    pub history_exported_until: Option<DateTime<Utc>>,
    pub created_at: DateTime<Utc>,
    pub deleted_at: Option<DateTime<Utc>>,
    pub restorable_until: Option<DateTime<Utc>>,
}

impl FromRow<'_, PgRow> for Environment {
    fn from_row(row: &PgRow) -> sqlx::Result<Self> {
        let span = |name| {
            row.try_get::<Option<&str>, _>(name)?.map(str::parse).transpose().map_err(sqlx::Error::decode)
        };
        Ok(Self {
            id: row.try_get("id")?,
            uid: row.try_get("uid")?,
            name: row.try_get("name")?,
            root: Root::parse(row.try_get("root")?).map_err(sqlx::Error::decode)?,
            options: row.try_get::<Json<_>, _>("options")?.0,
            schedule: row.try_get("schedule")?,
            timezone: row.try_get::<&str, _>("timezone")?.parse().map_err(sqlx::Error::decode)?,
            next_slot: row.try_get("next_slot")?,
            mode: row.try_get("mode")?,
            brake: row.try_get::<Option<i16>, _>("brake")?.map(|percent| percent as u8),
            undo: row.try_get::<&str, _>("undo")?.parse().map_err(sqlx::Error::decode)?,
            trash: span("trash")?,
            classes: row.try_get::<Json<_>, _>("classes")?.0,
            old_versions: span("old_versions")?,
            stale_uploads: span("stale_uploads")?,
            history: span("history")?,
            history_export: row.try_get("history_export")?,
            history_exported_until: row.try_get("history_exported_until")?,
            delete_rate: row.try_get("delete_rate")?,
            price_per_gb_month: row.try_get("price_per_gb_month")?,
            storage_class: row.try_get("storage_class")?,
            created_at: row.try_get("created_at")?,
            deleted_at: row.try_get("deleted_at")?,
            restorable_until: row.try_get("restorable_until")?,
        })
    }
}

impl Environment {
    /// Whether a job would do the same things to the same store under both settings.
    pub fn acts_like(&self, other: &Self) -> bool {
        let spans = |own: &Self| (own.trash, own.old_versions, own.stale_uploads);
        (&self.root, &self.options, &self.classes, spans(self))
            == (&other.root, &other.options, &other.classes, spans(other))
    }

    pub fn vendor(&self) -> Vendor {
        let endpoints = self.options.iter().filter(|(name, _)| name.contains("endpoint"));
        Vendor::of(self.root.provider(), endpoints.map(|(_, url)| url.as_str()))
    }

    pub fn storage_classes(&self) -> Classes<'_> {
        Classes { vendor: self.vendor(), chosen: &self.classes }
    }

    pub fn parsed_schedule(&self) -> Result<Option<Schedule>> {
        self.schedule.as_deref().map(|text| Ok(Schedule::parse(text, self.timezone)?)).transpose()
    }

    pub fn refuse_if_paused(&self) -> Result<()> {
        if self.mode != Mode::Paused {
            return Ok(());
        }
        let name = &self.name;
        Err(Code::EnvironmentPaused
            .error_in(name, format!("environment {name} is paused, so nothing deletes")))
    }
}
