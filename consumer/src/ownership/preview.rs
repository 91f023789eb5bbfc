//! Tells a person beforehand what a copy or an owner file would stop. The executor checks all of it again.

use offcut_shared::catalog::identity;
use offcut_shared::protocol::Audience;
use offcut_shared::{Class, Result};

use super::Ownership;
use crate::plan::{Item, Reason};
use crate::scope::Scope;

/// Refuses at its outset a command that deletes. Any other trouble with the store is left to the command.
pub async fn require_right_to_delete(scope: &Scope) -> Result<()> {
    identity::require_original(&mut *scope.catalog.connection().await?).await?;
    match Ownership::of(scope).require().await {
        Err(refusal) if refusal.class() == Class::Refused => Err(refusal),
        _ => Ok(()),
    }
}

/// A plan's verdicts stand beside this warning, so that they can be read before adopting or taking over.
pub async fn warning(scope: &Scope) -> Result<Option<String>> {
    match require_right_to_delete(scope).await {
        Err(refusal) if refusal.class() == Class::Refused => Ok(Some(refusal.message)),
        allowed => allowed.map(|()| None),
    }
}

/// Keeps what lies in Offcut's own folder, or in a nested root that is another's.
pub async fn keep_nested(ownership: Ownership<'_>, items: &mut [Item]) -> Result<()> {
    let root = ownership.store.root();
    let (keys, due): (Vec<_>, Vec<_>) = items
        .iter_mut()
        .filter_map(|item| {
            Some((item.proposed().filter(|proposal| !proposal.is_trash_folder(root))?.key(root)?, item))
        })
        .unzip();
    let audience = ownership.scope.map_or(Audience::Instance, |scope| scope.audience);
    for (item, objection) in
        due.into_iter().zip(ownership.objections(&Vec::from_iter(&keys), Default::default()).await?)
    {
        // Whatever could not be read here is reported by the measuring of the item, or by its deletion.
        if let Ok(Some(objection)) = objection {
            item.withdraw(Reason::InUse(objection), audience);
        }
    }
    Ok(())
}
