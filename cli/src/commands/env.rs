use anyhow::{Context as _, Result};
use chrono_tz::Tz;
use offcut_rules::classes::Tier;
use offcut_rules::span::Span;
use offcut_service::leftovers::{DEFAULT_TIME_LIMIT, Search};
use offcut_shared::protocol::environment::{Environment, HistoryExport, Mode, StorageClass};
use offcut_shared::records::environments::Settings;

use super::{leftovers, own};
use crate::arguments::{self, ListLimit, OrOff};
use crate::context::{Context, Exit};
use crate::render;

/// Environments: a storage root, with its schedule and mode
#[derive(clap::Subcommand)]
#[command(after_help = "Example: offcut env create prod --root s3://backups")]
pub enum Command {
    /// Add an environment. Its scheduled runs only report until its mode is `enforce`
    #[command(after_help = "Example: offcut env create prod --root s3://backups --schedule '0 2 * * *'")]
    #[command(mut_arg("root", |root| root.required(true)))]
    Create {
        env: String,
        #[command(flatten)]
        flags: Flags,
    },
    /// Change settings. Changing the root moves no files
    #[command(after_help = "Example: offcut env update prod --mode paused")]
    Update {
        env: String,
        #[command(flatten)]
        flags: Flags,
    },
    /// Stop all deleting at once. An admin of just this environment may
    #[command(after_help = "Example: offcut env pause prod")]
    Pause {
        env: String,
    },
    /// List environments
    #[command(after_help = "Example: offcut env list")]
    List(ListLimit),
    /// Show an environment's settings
    #[command(after_help = "Example: offcut env show prod")]
    Show {
        env: String,
    },
    /// Drop an environment's tables. It can be restored in its undo period
    #[command(after_help = "Example: offcut env delete staging")]
    Delete {
        env: String,
        /// Do not ask
        #[arg(long, short)]
        yes: bool,
    },
    /// Undo a delete, with the tables that it dropped
    #[command(after_help = "Example: offcut env restore staging")]
    Restore {
        env: String,
    },
    /// Remove a deleted environment that has no records left
    #[command(after_help = "Example: offcut env forget staging")]
    Forget {
        env: String,
    },
    Own(own::Args),
    /// Print the least IAM policy or roles that an environment's settings need
    #[command(after_help = "Example: offcut env rights prod > policy.json")]
    Rights {
        env: String,
    },
    /// List, or delete, table directories under managed/ that have no record
    #[command(after_help = "Example: offcut env orphaned-locations legacy --older-than 90d --delete")]
    OrphanedLocations {
        env: String,
        #[command(flatten)]
        flags: leftovers::Flags,
        /// Stop after about this long [default: 20s when deleting, or else off]
        #[arg(long, value_name = "SPAN|off")]
        time_limit: Option<OrOff<Span>>,
        /// Delete even though the whole catalog holds no table and no reference
        #[arg(long)]
        allow_empty_catalog: bool,
        /// Go on with a listing from its `next`
        #[arg(long, value_name = "NEXT", conflicts_with = "delete")]
        after: Option<String>,
    },
}

#[derive(clap::Args)]
pub struct Flags {
    /// A directory, or an s3://, gs:// or az:// URL
    #[arg(long, value_name = "URL_OR_PATH")]
    root: Option<String>,
    /// A storage option. Write a secret as env:NAME. An empty value removes the option
    #[arg(long = "option", value_parser = arguments::option, value_name = "KEY=VALUE")]
    options: Vec<(String, String)>,
    /// Crontab's five fields, or six with seconds first [default: @daily]
    #[arg(long, value_name = "CRON|off")]
    schedule: Option<OrOff<String>>,
    /// The zone of the schedule [default: UTC]
    #[arg(long, value_parser = arguments::timezone, value_name = "TZ")]
    timezone: Option<Tz>,
    /// In `report` scheduled runs only plan and scan. In `paused` nothing deletes [default: report]
    #[arg(long, value_name = "report|enforce|paused")]
    mode: Option<Mode>,
    /// Hold a run that would delete over 100 backups and over this share [default: 50]
    #[arg(long, value_name = "PERCENT|off", value_parser = |text: &str| text.trim_end_matches('%').parse::<OrOff<u8>>())]
    brake: Option<OrOff<u8>>,
    /// How long a dropped table, or the deleted environment, can be restored. For backups, see --trash [default: 7d]
    #[arg(long, value_name = "SPAN")]
    undo: Option<Span>,
    /// How long whatever is deleted waits in the trash, from where it can be brought back [default: off]
    #[arg(long, value_name = "SPAN|off")]
    trash: Option<OrOff<Span>>,
    /// Delete requests a second, for all workers together [default: off]
    #[arg(long, value_name = "N|off")]
    delete_rate: Option<OrOff<i32>>,
    /// US dollars for a GB-month, for the report. `off` gives the provider's default
    #[arg(long, value_name = "USD|off")]
    price_per_gb_month: Option<OrOff<f64>>,
    /// For estimates of cost: standard, infrequent, cool, cold, nearline, coldline, archive, glacier or deep_archive
    #[arg(long, value_name = "CLASS")]
    storage_class: Option<StorageClass>,
    /// The store's class for a tier that policies move backups to. An empty name gives the default again
    #[arg(long = "class", value_parser = class, value_name = "cool|cold|archive=NAME")]
    classes: Vec<(Tier, String)>,
    /// Delete for good, this long after each of Offcut's own deletions and moves, the versions that it left [default: off]
    #[arg(long, value_name = "SPAN|off")]
    old_versions: Option<OrOff<Span>>,
    /// Abort multipart uploads that have had no new part for this long [default: off]
    #[arg(long, value_name = "SPAN|off")]
    stale_uploads: Option<OrOff<Span>>,
    /// Fold older deletions and their audit entries into daily totals. `off` keeps them for ever [default: off]
    #[arg(long, value_name = "SPAN|off")]
    history: Option<OrOff<Span>>,
    /// With `required`, only what `audit export --checkpoint` has written is folded [default: optional]
    #[arg(long, value_name = "optional|required")]
    history_export: Option<HistoryExport>,
}

fn class(text: &str) -> Result<(Tier, String)> {
    let (tier, name) = text.split_once('=').context("write cool=NAME, cold=NAME or archive=NAME")?;
    Ok((tier.parse()?, name.into()))
}

impl Flags {
    fn settings(self) -> Result<Settings> {
        Ok(Settings {
            root: self.root.as_deref().map(arguments::root).transpose()?,
            options: self.options.into_iter().collect(),
            schedule: self.schedule.map(|value| value.0),
            timezone: self.timezone,
            mode: self.mode,
            brake: self.brake.map(|value| value.0),
            undo: self.undo,
            trash: self.trash.map(|value| value.0),
            delete_rate: self.delete_rate.map(|value| value.0),
            price_per_gb_month: self.price_per_gb_month.map(|value| value.0),
            storage_class: self.storage_class,
            classes: self.classes.into_iter().collect(),
            old_versions: self.old_versions.map(|value| value.0),
            stale_uploads: self.stale_uploads.map(|value| value.0),
            history: self.history.map(|value| value.0),
            history_export: self.history_export,
        })
    }
}

pub async fn run(command: Command, context: &Context) -> Result<Exit> {
    let operations = context.client().await?;
    let next = match &command {
        Command::Create { env, .. } => {
            format!("\nNext: offcut backup import {env} FILE, then offcut plan {env}")
        }
        Command::Pause { env } => {
            format!("\nTo resume: offcut env update {env} --mode report, or --mode enforce")
        }
        Command::Delete { env, .. } => format!("\nTo undo: offcut env restore {env}"),
        _ => String::new(),
    };
    let environment = match command {
        Command::Create { env, flags } => operations.create_environment(&env, flags.settings()?).await?,
        Command::Update { env, flags } => operations.update_environment(&env, flags.settings()?).await?,
        Command::Pause { env } => operations.pause_environment(&env).await?,
        Command::Show { env } => operations.environment(&env).await?,
        Command::Delete { env, yes } => {
            if !yes {
                let undo = operations.environment(&env).await?.undo;
                context.tell(&format!(
                    "Deleting {env} drops all its tables, and their files go after {undo}. Its backups go on ageing."
                ));
                context.confirm(&format!("Delete environment {env}?"))?;
            }
            operations.delete_environment(&env).await?
        }
        Command::Restore { env } => operations.restore_environment(&env).await?,
        Command::Forget { env } => {
            let forgotten = operations.forget_environment(&env).await?;
            return context.show(&forgotten, || format!("Forgot environment {env}. Its audit log stays."));
        }
        Command::Own(args) => return own::run(args, context, &operations).await,
        Command::Rights { env } => {
            let rights = operations.least_rights(&env).await?;
            // The notes go to standard error, so that the output is a document that the provider takes.
            rights.notes.iter().for_each(|note| eprintln!("{note}"));
            return context.show(&rights, || format!("{:#}", rights.policy));
        }
        Command::List(limit) => {
            let columns = ("environment", ["NAME", "MODE", "SCHEDULE", "NEXT RUN", "ROOT"]);
            let fetch = async |cursor: &_| operations.environments(cursor).await;
            return limit.print(context, columns, fetch, row).await;
        }
        Command::OrphanedLocations { env, flags, time_limit, allow_empty_catalog, after } => {
            let given = time_limit.map(|limit| limit.0.map(Span::duration));
            let request = leftovers::Request {
                search: Search::Orphans,
                command: format!("offcut env orphaned-locations {env}"),
                list_limit: given.flatten(),
                delete_limit: given.unwrap_or(Some(DEFAULT_TIME_LIMIT)),
                allow_empty_catalog,
                after,
            };
            return leftovers::run(context, &operations, &env, request, flags).await;
        }
    };
    context.show(&environment, || describe(&environment) + &next)
}

fn row(environment: Environment) -> [String; 5] {
    let Environment { name, mode, schedule, next_slot, root, deleted_at, .. } = environment;
    let mode = if deleted_at.is_some() { format!("{mode}, deleted") } else { mode.to_string() };
    let next_run = render::optional(next_slot.map(render::time));
    [name, mode, schedule.unwrap_or("off".into()), next_run, root.to_string()]
}

fn describe(environment: &Environment) -> String {
    let Environment { name, root, options, mode, schedule, timezone, undo, .. } = environment;
    let options = Vec::from_iter(options.iter().map(|(key, value)| format!("{key}={value}")));
    let classes = Vec::from_iter(environment.classes.iter().map(|(tier, class)| format!("{tier}={class}")));
    let once_exported =
        if environment.history_export == HistoryExport::Required { ", once exported" } else { "" };
    render::fields([
        ("Environment", Some(name.clone())),
        ("Root", Some(root.to_string())),
        ("Options", (!options.is_empty()).then(|| options.join(" "))),
        ("Mode", Some(mode.to_string())),
        ("Schedule", Some(schedule.as_ref().map_or("off".into(), |cron| format!("{cron} ({timezone})")))),
        ("Next run", environment.next_slot.map(render::time)),
        ("Brake", Some(environment.brake.map_or("off".into(), |percent| format!("{percent}%")))),
        (
            "Trash",
            Some(environment.trash.map_or("off: no deletion can be undone".into(), |span| span.to_string())),
        ),
        ("Dropped tables", Some(format!("can be restored for {undo}"))),
        ("Delete rate", environment.delete_rate.map(|rate| format!("{rate} requests a second"))),
        ("Price", environment.price_per_gb_month.map(|price| format!("${price} for a GB-month"))),
        ("Storage class", Some(environment.storage_class.to_string())),
        ("Classes", (!classes.is_empty()).then(|| classes.join(" "))),
        ("Old versions", environment.old_versions.map(|span| format!("Offcut's own go after {span}"))),
        ("Stale uploads", environment.stale_uploads.map(|span| format!("are aborted after {span}"))),
        ("History", environment.history.map(|span| format!("is folded after {span}{once_exported}"))),
        ("Exported until", environment.history_exported_until.map(render::time)),
        ("Deleted", environment.deleted_at.map(render::time)),
        ("Restorable until", environment.restorable_until.map(render::time)),
    ])
}
