//! Moving files back out of the trash. It replaces nothing, so it needs no ruling, and works while an environment is
//! paused. But it writes only where this installation is the owner.

use offcut_rules::root::Key;
use offcut_shared::{Code, Result};
use offcut_storage::{Direction, Move, Removal, Survey, Target};
use tokio_util::sync::CancellationToken;

use super::action::{ClearedMoves, Relocate};
use super::gate::UntilStopped;
use crate::ownership::Ownership;
use crate::scope::Scope;

/// The files of an entry that is held.
pub(crate) struct Return {
    pub in_trash: Key,
    pub survey: Survey,
    pub to: Key,
    pub leaves_copy: bool,
}

/// Gives what became of each move, in order.
pub(crate) async fn move_back(
    scope: &Scope,
    returns: Vec<Return>,
    stop: &CancellationToken,
) -> Result<Vec<Removal>> {
    if returns.is_empty() {
        return Ok(Vec::new());
    }
    let ownership = Ownership::of(scope);
    ownership.require().await?;
    for objection in
        ownership.objections(&Vec::from_iter(returns.iter().map(|one| &one.to)), Default::default()).await?
    {
        if let Some(objection) = objection? {
            return Err(Code::RootOwnedElsewhere.error(objection.words(scope.audience)));
        }
    }
    let moves = returns.into_iter().map(|Return { in_trash, survey, to, leaves_copy }| Move {
        from: Target { key: in_trash, survey, cutoff: None },
        to,
        direction: Direction::OutOfTrash { leaves_copy },
    });
    Ok(Relocate.apply(&scope.store, ClearedMoves(moves.collect()), &UntilStopped(stop)).await)
}
