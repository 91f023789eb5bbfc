//! Whether a job may still delete. The executor asks under the lock, and again before each batch of requests.

use sqlx::PgConnection;

use crate::catalog::identity;
use crate::protocol::environment::{Environment, Mode};
use crate::protocol::job::Job;
use crate::{Error, Result};

#[derive(sqlx::FromRow)]
pub struct Mandate {
    #[sqlx(flatten)]
    pub environment: Environment,
    cancelled: Option<bool>,
    /// Whether the schedule or the queue started the run, and no person.
    unattended: Option<bool>,
    #[sqlx(skip)]
    is_copy: bool,
    /// If this is read under the exclusive lock, every later hold in that space has a greater id.
    pub newest_hold: i64,
}

/// Why a job may not delete.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display)]
pub enum Halt {
    #[strum(to_string = "the run was cancelled")]
    Cancelled,
    #[strum(to_string = "the catalog is a copy that has not been adopted")]
    Copied,
    #[strum(to_string = "the environment is paused")]
    Paused,
    #[strum(to_string = "the environment is in report mode")]
    ReportMode,
}

impl Mandate {
    pub async fn of(connection: &mut PgConnection, job: &Job) -> Result<Self> {
        let query = sqlx::query_as(
            "SELECT e.*, r.state = 'cancelled' AS cancelled, r.trigger <> 'manual' AS unattended,
                    (SELECT coalesce(max(id), 0) FROM holds) AS newest_hold
             FROM environments e LEFT JOIN runs r ON r.id = $2 WHERE e.id = $1",
        );
        let found = query.bind(job.environment_id).bind(job.run_id).fetch_optional(&mut *connection).await?;
        let is_copy = identity::difference(connection).await?.is_some();
        Ok(Self { is_copy, ..found.ok_or_else(Error::interrupted)? })
    }

    pub fn halt(&self) -> Option<Halt> {
        match self.environment.mode {
            _ if self.cancelled == Some(true) => Some(Halt::Cancelled),
            _ if self.is_copy => Some(Halt::Copied),
            Mode::Paused => Some(Halt::Paused),
            Mode::Report if self.unattended == Some(true) => Some(Halt::ReportMode),
            _ => None,
        }
    }
}
