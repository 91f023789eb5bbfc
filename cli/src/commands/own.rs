use anyhow::Result;
use offcut_api::client::Client;
use offcut_service::ownership::{OwnedRoot, OwnerChange};
use offcut_shared::protocol::text::printable;

use crate::context::{Context, Exit};
use crate::render;

/// Write an owner file in the root, so that no other installation or copy of the catalog deletes there
#[derive(clap::Args)]
#[command(after_help = "Example: OFFCUT_INSTALLATION=production offcut env own prod")]
pub struct Args {
    env: String,
    /// Replace an owner file that is another's, out of date, damaged or missing
    #[arg(long)]
    take_over: bool,
    /// Do not ask
    #[arg(long, short)]
    yes: bool,
}

pub async fn run(
    Args { env, mut take_over, yes }: Args,
    context: &Context,
    operations: &Client,
) -> Result<Exit> {
    if !yes {
        let OwnedRoot { root, installation, change, taken_over_because, warnings, .. } =
            operations.preview_owning(&env, take_over).await?;
        // The answer covers only what the question showed.
        take_over = taken_over_because.is_some() || !warnings.is_empty();
        if change != OwnerChange::Unchanged {
            context.tell(&printable(&match taken_over_because {
                Some(cause) => format!("This takes over {root}, though {cause}. Any other owner stops deleting there."),
                None => format!(
                    "This writes an owner file under {root}.offcut/. From then on, whatever deletes there needs \
                     OFFCUT_INSTALLATION={installation}, and the rights to read and write that file."
                ),
            }));
            context.confirm(&format!("Own the root of {env}?"))?;
        }
    }
    let owned = operations.own_root(&env, take_over).await?;
    context.show(&owned, || {
        let verb = match owned.change {
            OwnerChange::Owned => "now owns",
            OwnerChange::TakenOver => "has taken over",
            OwnerChange::Unchanged => "already owns",
        };
        let done = format!("The installation {} {verb} {}.", owned.installation, owned.root);
        format!("{}{}", printable(&done), render::notes("Warning", &owned.warnings, owned.warnings.len()))
    })
}
