//! The doctor's scratch files, on which it tries the actions of a run. They are written under new names in Offcut's
//! own folder, so nothing can use them, and no other key can be reached from here. A copy of the catalog, another's
//! owner file and a pause stop them as they stop a run.

use offcut_rules::change::Change;
use offcut_rules::root::Key;
use offcut_shared::protocol::environment::Mode;
use offcut_shared::{Code, Result};
use offcut_storage::{Direction, End, Move, Removal, SCRATCH, StorageError, Survey, Target};
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::action::{self, Action, Cleared, ClearedMoves, Relocate};
use super::gate::UntilStopped;
use super::owner_file::require_writer;
use crate::ownership::Ownership;
use crate::scope::{Scope, storage_error};

/// One scratch file, which may not have been written yet.
pub struct Scratch<'a> {
    scope: &'a Scope,
    key: Key,
}

/// A scratch file as it was measured.
pub struct Measured(Target);

impl<'a> Scratch<'a> {
    /// Applies the guards, and writes nothing. `None` if the environment is paused.
    pub async fn clear(scope: &'a Scope) -> Result<Option<Self>> {
        require_writer(scope).await?;
        Ownership::of(scope).require().await?;
        Ok((scope.environment.mode != Mode::Paused).then(|| Self { scope, key: new_key() }))
    }

    pub fn another(&self) -> Self {
        Self { scope: self.scope, key: new_key() }
    }

    pub fn location(&self) -> String {
        self.scope.store.root().locate(&self.key)
    }

    pub async fn create(&self, text: &str) -> Result<()> {
        written(action::write(&self.scope.store, &self.key, text, None).await?)
    }

    /// Reads the file and writes it on that condition, as is done with an owner file.
    pub async fn replace(&self, text: &str) -> Result<()> {
        let file = self.scope.store.read_small(&self.key).await.map_err(storage_error)?;
        written(file.is_some() && action::write(&self.scope.store, &self.key, text, file.as_ref()).await?)
    }

    /// Measures the file or, with a change, what that would do to it.
    pub async fn measure(&self, change: Option<&Change>) -> Result<Measured> {
        let (store, key) = (&self.scope.store, self.key.clone());
        let surveys: Vec<Result<Survey, StorageError>> = match change {
            Some(change) => store.survey_changes(&[(key.clone(), change)]).await,
            None => store.survey(std::slice::from_ref(&key)).await,
        };
        let survey = surveys.into_iter().next().transpose().map_err(storage_error)?.unwrap_or_default();
        Ok(Measured(Target { key, survey, cutoff: None }))
    }

    /// The class that the file is listed in, which is the bucket's default.
    pub async fn classes(&self) -> Result<Vec<Option<String>>> {
        let Measured(target) = self.measure(None).await?;
        Ok(target.survey.stored.into_iter().map(|stored| stored.class).collect())
    }

    /// Gives how many files the action took. `None` if it spared the file for having changed since it was measured.
    pub async fn apply(&self, action: &dyn Action, Measured(target): Measured) -> Result<Option<u64>> {
        let never = CancellationToken::new();
        outcome(action.apply(&self.scope.store, Cleared(vec![target]), &UntilStopped(&never)).await)
    }

    /// Moves the file as into the trash.
    pub async fn relocate(&self, to: &Self) -> Result<Option<u64>> {
        let (Measured(from), never) = (self.measure(None).await?, CancellationToken::new());
        let moves = ClearedMoves(vec![Move { from, to: to.key.clone(), direction: Direction::IntoTrash }]);
        outcome(Relocate.apply(&self.scope.store, moves, &UntilStopped(&never)).await)
    }
}

fn new_key() -> Key {
    Key::listed(format!("{SCRATCH}{}", Uuid::new_v4().simple())).expect("the key is not empty")
}

fn written(was_written: bool) -> Result<()> {
    let refused =
        || Code::StorageRefused.error("the store refused the condition of a write that should meet it");
    was_written.then_some(()).ok_or_else(refused)
}

fn outcome(removals: Vec<Removal>) -> Result<Option<u64>> {
    match removals.into_iter().next().map(|removal| (removal.end, removal.files)) {
        Some((End::Gone, files)) => Ok(Some(files)),
        Some((End::Newer(_), _)) => Ok(None),
        Some((End::Failed(error), _)) => Err(storage_error(error)),
        Some((End::Kept(reason), _)) => Err(Code::StorageRefused.error(reason)),
        Some((End::Stopped, _)) | None => Err(Code::StorageRefused.error("the store did not finish")),
    }
}
