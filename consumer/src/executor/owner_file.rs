//! Writing a root's owner file: for the first time, to take the root over, and to change its token.
//!
//! Of two catalogs that share a history, the first to change the token leaves the other with one that the file no longer
//! holds. The write is conditional, so they cannot both succeed.

use offcut_rules::guards::owner::Refusal;
use offcut_shared::catalog::{identity, schema};
use offcut_shared::protocol::event::Event;
use offcut_shared::safety::owner_tokens::{self, TokenLock};
use offcut_shared::{Class, Code, Result};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::action::{ClearedOwnerFile, WriteOwnerFile};
use crate::ownership::file::{Owner, required_installation};
use crate::ownership::{Held, Ownership, keeps_changing};
use crate::scope::Scope;

/// How often a write is tried again because another got there first.
const TRIES: usize = 6;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum OwnerChange {
    /// The root had no owner file.
    Owned,
    /// The root's owner file was another's, out of date, damaged or missing.
    TakenOver,
    /// The root was this installation's already.
    Unchanged,
}

#[derive(Debug, Serialize, Deserialize, utoipa::ToSchema)]
pub struct OwnedRoot {
    pub environment: String,
    pub root: String,
    pub installation: String,
    pub change: OwnerChange,
    /// What was wrong with the owner file that taking over replaces.
    pub taken_over_because: Option<String>,
    /// Owner files around the root that still forbid deleting in it.
    pub warnings: Vec<String>,
}

/// Makes the scope's root this installation's. With no `principal` it only says what that would do.
pub async fn own(scope: &Scope, principal: Option<&str>, may_take_over: bool) -> Result<OwnedRoot> {
    let (Scope { catalog, environment, store, root, .. }, ownership) = (scope, Ownership::of(scope));
    let installation = required_installation()?;
    require_writer(scope).await?;
    let warnings = match ownership.require_around().await {
        Err(refusal) if may_take_over && refusal.class() == Class::Refused => vec![refusal.message],
        around => around.map(|_| Vec::new())?,
    };
    let answer = |change, refusal: Option<Refusal>| OwnedRoot {
        environment: environment.name.clone(),
        root: environment.root.to_string(),
        installation: installation.clone(),
        change,
        taken_over_because: refusal.map(|refusal| format!("its owner file {refusal}")),
        warnings: warnings.clone(),
    };
    for _ in 0..TRIES {
        let (file, ruling) = ownership.own_file().await?;
        let (event, answer) = match ruling {
            Ok(Some(held)) => {
                if let Some(id) = held.id.filter(|_| principal.is_some()) {
                    owner_tokens::confirm(catalog, &held.owner.token).await?;
                    owner_tokens::expect_at(catalog, id, root).await?;
                }
                return Ok(answer(OwnerChange::Unchanged, None));
            }
            Ok(None) => (Event::RootOwned, answer(OwnerChange::Owned, None)),
            Err(refusal) if may_take_over => {
                (Event::RootTakenOver, answer(OwnerChange::TakenOver, Some(refusal)))
            }
            Err(refusal) => return Err(ownership.refuse(store, "", &refusal)),
        };
        let Some(principal) = principal else { return Ok(answer) };
        let previous =
            file.as_ref().and_then(|file| Owner::parse(&file.bytes)).map(|owner| owner.installation);
        let detail = json!({
            "root": answer.root, "installation": installation,
            "previous_installation": previous, "taken_over_because": answer.taken_over_because,
        });
        let token = owner_tokens::begin(catalog, principal, environment, root, (event, detail)).await?;
        let owner = Owner { installation: installation.clone(), token: token.clone() };
        match WriteOwnerFile.apply(store, ClearedOwnerFile { owner, replaces: file }).await {
            Ok(true) => return owner_tokens::confirm(catalog, &token).await.map(|()| answer),
            Ok(false) => owner_tokens::abandon(catalog, &token).await?,
            // The write may yet arrive, so its token stays pending.
            Err(error) => return Err(error),
        }
    }
    Err(keeps_changing(store, ""))
}

/// Changes the token of each file. Credentials may be allowed to write only under the root, so a file around it that
/// refuses the write keeps its token.
pub(crate) async fn change_tokens(scope: &Scope, files: &[Held]) -> Result<()> {
    for held in files {
        let Some(id) = held.id else { continue };
        require_writer(scope).await?;
        let lock = TokenLock::take(&scope.catalog, id).await?;
        let changed = change_token(scope, &lock, held).await;
        lock.release().await;
        match changed {
            Err(error) if error.code == Code::StorageRefused && held.store.root() != scope.store.root() => {
                tracing::warn!("The token of a root around this one stays as it is: {error}");
            }
            changed => changed?,
        }
    }
    Ok(())
}

async fn change_token(scope: &Scope, lock: &TokenLock, held: &Held) -> Result<()> {
    for _ in 0..TRIES {
        let Held { store, file, owner, .. } = Ownership::of(scope).renew(held).await?;
        let Some(next) = lock.prepare(&owner.token).await? else { continue };
        let owner = Owner { token: next.token.clone(), ..owner };
        if WriteOwnerFile.apply(&store, ClearedOwnerFile { owner, replaces: Some(file) }).await? {
            owner_tokens::confirm(&scope.catalog, &next.token).await?;
            if next.is_new {
                return Ok(());
            }
        }
    }
    Err(keeps_changing(&held.store, ""))
}

/// A copy that wrote to the file would lock the original out.
pub(super) async fn require_writer(scope: &Scope) -> Result<()> {
    let mut connection = scope.catalog.connection().await?;
    schema::require_current(&mut connection).await?;
    identity::require_original(&mut connection).await
}
