use std::fs::File;
use std::path::PathBuf;

use anyhow::{Context as _, Result};
use offcut_service::sources::{Definition, FIRST_ICEBERG, Part, PolicyRules, Sample, SourceFile, Summary};
use offcut_shared::Code;
use offcut_shared::protocol::text::printable;

use crate::census;
use crate::context::{Context, Exit};
use crate::render::{self, count, optional};

/// Use records that you already have: your own tables, another catalog, or dated files
#[derive(clap::Subcommand)]
#[command(after_help = "Example: offcut source set prod --file source.toml")]
pub enum Command {
    /// Check a source file against its database or bucket, and put it in force
    #[command(after_help = "Example: offcut source set prod --file source.toml")]
    Set {
        env: String,
        /// The source file, in TOML
        #[arg(long)]
        file: PathBuf,
    },
    /// Show the source, and what its last sync found
    #[command(after_help = "Example: offcut source show prod")]
    Show { env: String },
    /// Forget the source. No row and no file is deleted, but nothing protects them any more
    #[command(after_help = "Example: offcut source remove prod")]
    Remove { env: String },
}

pub async fn run(command: Command, context: &Context) -> Result<Exit> {
    match command {
        Command::Set { env, file: path } => {
            let refused = || format!("{} is refused, and nothing was changed", path.display());
            let input = File::open(&path).map_err(|error| Code::InvalidInput.error(error.to_string()));
            let file = input.and_then(SourceFile::read);
            let operations = match (context.client().await, &file) {
                (Err(_), Err(error)) => return Err(error.clone()).with_context(refused),
                (operations, _) => operations?,
            };
            let summary = render::spinning("Syncing the source", operations.set_source(&env, file)).await;
            let summary = summary.with_context(refused)?;
            context.show(&summary, || {
                format!("{}{}\nNext: offcut plan {env}", samples(&summary), found(&summary))
            })
        }
        Command::Show { env } => {
            let summary = context.client().await?.source(&env).await?;
            let definition = Definition::stored(&summary.source.definition)?.to_toml();
            let definition = Vec::from_iter(definition.lines().map(printable)).join("\n");
            context.show(&summary, || format!("{definition}\n\n{}", found(&summary)))
        }
        Command::Remove { env } => {
            let summary = context.client().await?.remove_source(&env).await?;
            context.show(&summary, || format!("Removed the source of {env}. No row and no file was deleted."))
        }
    }
}

fn samples(summary: &Summary) -> String {
    if summary.samples.is_empty() {
        return String::new();
    }
    let row = |sample: &Sample| {
        [
            sample.site.clone().unwrap_or(match sample.part {
                FIRST_ICEBERG.. => "(iceberg)".into(),
                part => format!("(references {part})"),
            }),
            sample.location.clone(),
            optional(sample.taken_at.map(render::time)),
            optional(sample.status.as_ref()),
            optional(sample.exists.map(|exists| if exists { "yes" } else { "no" })),
        ]
    };
    let headings = ["SITE", "LOCATION", "TAKEN AT", "STATUS", "EXISTS"];
    render::table(&headings, summary.samples.iter().map(row)) + "\n\n"
}

fn parts(parts: &[Part]) -> String {
    let row = |part: &Part| {
        let [rows, located, inside, found, looked_for] =
            [part.rows, part.located, part.inside_root, part.found, part.looked_for].map(render::number);
        [part.name(), rows, located, inside, format!("{found} of {looked_for} looked for")]
    };
    let headings = ["PART", "ROWS", "WITH A LOCATION", "INSIDE THE ROOT", "FOUND IN STORAGE"];
    if parts.is_empty() { String::new() } else { render::table(&headings, parts.iter().map(row)) + "\n\n" }
}

fn policies(policies: &[PolicyRules]) -> String {
    let row =
        |policy: &PolicyRules| [policy.name.clone(), render::number(policy.sites), policy.rules.clone()];
    let table = || render::table(&["POLICY", "SITES", "RULES"], policies.iter().map(row)) + "\n\n";
    if policies.is_empty() { String::new() } else { table() }
}

fn found(summary: &Summary) -> String {
    let Summary { source, counts, warnings, .. } = summary;
    let insert = match summary.may_insert {
        Some(true) => "\nThe account may insert rows, so an undo can bring them back.",
        Some(false) => "\nThe account may not insert rows, so an undo cannot bring them back.",
        None => "",
    };
    format!(
        "{}{}{}At {}, the source of {} had {} in {}, and {}.{insert}{}{}",
        parts(&summary.parts),
        policies(&summary.policies),
        summary.unreferenced.as_ref().map(census::text).unwrap_or_default(),
        render::time(source.read_at),
        source.environment,
        count(counts.backups, "backup"),
        count(counts.sites, "site"),
        count(counts.references, "reference"),
        render::notes(
            "Deleting a row sets off this foreign key, which no undo reverses",
            &summary.cascades,
            summary.cascades.len()
        ),
        render::notes("Warning", warnings, warnings.len())
    )
}
