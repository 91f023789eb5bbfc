use std::path::PathBuf;

use anyhow::Result;
use chrono::{DateTime, Utc};
use chrono_tz::Tz;
use offcut_rules::chains::Kind;
use offcut_rules::time::{DateOrder, TimeFormat};
use offcut_service::backups::DEFAULT_STATUS;
use offcut_service::leftovers::Search;
use offcut_shared::protocol::record::{Links, NewBackup};
use offcut_shared::records::backups::Backup;

use super::leftovers;
use crate::arguments::{self, ListLimit};
use crate::context::{Context, Exit};
use crate::render;

const HEADINGS: [&str; 5] = ["SITE", "TAKEN AT", "STATUS", "SIZE", "LOCATION"];

/// Backup records
#[derive(clap::Subcommand)]
#[command(after_help = "Example: offcut backup import prod backups.csv")]
pub enum Command {
    /// Record a backup. Adding a location again updates its record
    #[command(
        after_help = "Example: offcut backup add prod shop shop/2026-03-04.tar --taken-at 2026-03-04T02:00:00Z"
    )]
    Add {
        env: String,
        site: String,
        /// One object, or a directory if it ends in /
        location: String,
        /// UTC unless it names a zone
        #[arg(long, value_parser = arguments::time, value_name = "TIME")]
        taken_at: DateTime<Utc>,
        /// Anything but `done` fills no rule
        #[arg(long, default_value = DEFAULT_STATUS)]
        status: String,
        /// Its size
        #[arg(long, value_name = "N")]
        bytes: Option<i64>,
        /// An incremental needs the site's previous done backup, and a differential its previous full one
        #[arg(long, value_name = "full|differential|incremental")]
        kind: Option<Kind>,
        /// The backup of the same site that this one builds on. It stays for as long as this one does
        #[arg(long, value_name = "LOCATION")]
        parent: Option<String>,
        /// For a site that has no policy yet
        #[arg(long, value_name = "NAME")]
        policy: Option<String>,
    },
    /// Record backups from CSV or JSON Lines: site, location, taken_at, and optionally policy, status, bytes,
    /// kind, parent
    #[command(after_help = "Example: offcut backup import prod backups.csv --policy express")]
    Import {
        env: String,
        /// Or - for standard input
        file: PathBuf,
        /// For rows that name no policy
        #[arg(long, value_name = "NAME")]
        policy: Option<String>,
        /// The zone of times that name none
        #[arg(long, default_value = "UTC", value_parser = arguments::timezone, value_name = "TZ")]
        timezone: Tz,
        /// How to read dates such as 03/04/2026
        #[arg(long, value_name = "dmy|mdy")]
        date_order: Option<DateOrder>,
    },
    /// List backups, by site and then oldest first
    #[command(after_help = "Example: offcut backup list prod --site shop")]
    List {
        env: String,
        /// Only this site's
        #[arg(long)]
        site: Option<String>,
        #[command(flatten)]
        limit: ListLimit,
    },
    /// Forget a record, and leave its file
    #[command(after_help = "Example: offcut backup remove prod shop/2026-03-04.tar")]
    Remove { env: String, location: String },
    /// List, or delete, old files under a prefix that no record of any environment uses
    #[command(after_help = "Example: offcut backup unrecorded prod --prefix backups/ --older-than 90d")]
    Unrecorded {
        env: String,
        /// A directory under the root, or . for all of it
        #[arg(long)]
        prefix: String,
        #[command(flatten)]
        flags: leftovers::Flags,
    },
}

pub async fn run(command: Command, context: &Context) -> Result<Exit> {
    let operations = context.client().await?;
    match command {
        Command::Add { env, site, location, taken_at, status, bytes, kind, parent, policy } => {
            let new = NewBackup {
                line: None,
                site,
                location,
                taken_at,
                policy,
                status,
                bytes,
                links: Links::new(kind, parent),
            };
            let backup = operations.add_backup(&env, new).await?;
            let mut text = render::table(&HEADINGS, [row(&backup)]);
            if operations.site(&env, &backup.site).await?.policy.is_none() {
                let site = render::word(&backup.site);
                text += &format!(
                    "\nThe site keeps everything until it has a policy: offcut site set {env} {site} --policy NAME"
                );
            }
            context.show(&backup, || text)
        }
        Command::Import { env, file, policy, timezone, date_order } => {
            let times = TimeFormat { zone: timezone, order: date_order };
            let imported = operations.import_backups(&env, arguments::input(&file)?, times, policy).await?;
            let warnings = render::notes("Warning", &imported.warnings, imported.warnings.len());
            context.show(&imported, || {
                render::recorded(imported.recorded, "backup") + &warnings + "\nNext: offcut plan " + &env
            })
        }
        Command::List { env, site, limit } => {
            if let Some(site) = &site {
                operations.site(&env, site).await?;
            }
            let fetch = async |cursor: &_| operations.backups(&env, site.as_deref(), cursor).await;
            limit.print(context, ("backup", HEADINGS), fetch, |backup| row(&backup)).await
        }
        Command::Remove { env, location } => {
            let backup = operations.remove_backup(&env, &location).await?;
            context.show(&backup, || {
                format!("Forgot the record of {}. Its file stays.", render::word(&backup.location))
            })
        }
        Command::Unrecorded { env, prefix, flags } => {
            let request = leftovers::Request {
                command: format!("offcut backup unrecorded {env} --prefix {}", render::word(&prefix)),
                search: Search::Unrecorded { prefix },
                list_limit: None,
                delete_limit: None,
                allow_empty_catalog: false,
                after: None,
            };
            leftovers::run(context, &operations, &env, request, flags).await
        }
    }
}

fn row(backup: &Backup) -> [String; 5] {
    let size = render::optional(backup.bytes.map(render::size));
    [backup.site.clone(), render::time(backup.taken_at), backup.status.clone(), size, backup.location.clone()]
}
