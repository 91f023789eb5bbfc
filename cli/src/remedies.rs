//! What to type next, for each error that a command can mend.

use offcut_shared::{Code, Error};

/// The words that follow the error's own message. They are empty if no command helps.
pub fn remedy(error: &Error) -> String {
    let remedy = match error.code {
        Code::BackupNotFound => "see `offcut backup list NAME`",
        Code::CatalogCopied => "if it replaces the original, run `offcut catalog adopt`",
        Code::DateOrderNeeded => "pass --date-order dmy or mdy",
        Code::EmptyCatalog => {
            "register the live tables first, or pass --allow-empty-catalog if there are none"
        }
        Code::EnvironmentDeleted => "see `offcut env restore NAME`",
        Code::EnvironmentExists => "change it with `offcut env update NAME`",
        Code::EnvironmentHasRecords => "see `offcut plan NAME`",
        Code::EnvironmentNotDeleted => "see `offcut env delete NAME`",
        Code::EnvironmentNotFound => "see `offcut env list`",
        Code::EnvironmentPaused => "resume with `offcut env update NAME --mode report`",
        Code::HoldNotFound | Code::SiteHeld => "see `offcut hold list NAME`",
        Code::NoBackupRecords => "import them first with `offcut backup import NAME FILE`",
        Code::NothingToUndo => "`offcut env update NAME --trash 7d` lets later runs be undone",
        Code::NotInTrash => "see `offcut trash list NAME`",
        Code::OwnerFileMissing if error.subject.is_some() => {
            "mount the root, or if this is the right one, run `offcut env own NAME --take-over`"
        }
        Code::PolicyBuiltIn => "`offcut policy set` can change it",
        Code::PolicyInUse => "move them with `offcut site set`",
        Code::PolicyKeepsNothing => "for example, --keep-within 10d or --keep-last 5",
        Code::PolicyNotFound | Code::UnknownPolicy => "see `offcut policy list`",
        Code::ReferencesVanished => "if that is right, confirm it with `offcut source set NAME --file FILE`",
        Code::RootOwnedElsewhere if error.subject.is_some() => {
            "if this installation replaces that owner, run `offcut env own NAME --take-over`"
        }
        Code::RunNotFound => "see `offcut runs list`",
        Code::SchemaOutdated => "run `offcut migrate`",
        Code::SiteFromSource => "see `offcut source show NAME`",
        Code::SiteHasAnotherPolicy => "only `offcut site set` changes a site's policy",
        Code::SiteNotFound => "see `offcut site list NAME`",
        Code::SourceInDoubt => {
            "to set it, run `offcut source set NAME --file FILE`; to trust locations that are missing, pass --trust-source"
        }
        Code::SourceNotFound => "give it one with `offcut source set NAME --file source.toml`",
        Code::TableNotFound => "see `offcut table list NAME`",
        Code::TimezoneNeeded => "the flag for the zone is --timezone",
        Code::TokenExists => "choose another name, or run `offcut token revoke NAME`",
        Code::TokenNotFound => "see `offcut token list`",
        Code::WebhookExists => "choose another name, or run `offcut webhook remove NAME`",
        Code::WebhookNotFound => "see `offcut webhook list`",
        _ => return String::new(),
    };
    format!(": {}", remedy.replace("NAME", error.subject.as_deref().unwrap_or("NAME")))
}
