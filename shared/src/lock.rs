//! The advisory lock: one for each bucket or container, and one for all local disk.
//!
//! Whatever starts or goes on using a location holds it shared. A check holds it exclusive, and reads
//! in later statements. Under READ COMMITTED those see every writer that came first, and every later
//! writer sees the fence. Both last only as long as their transaction.

use std::{collections::BTreeSet, time::Duration};

use sha2::{Digest, Sha256};
use sqlx::PgConnection;

use crate::{
    Result,
    catalog::{Catalog, Transaction},
    metrics::{LOCK_HELD, LOCK_WAIT, Stopwatch},
    place::Place,
};

/// "OFCT". The two-number form of the lock never collides with the one-number form that most tools use.
const CLASS: i32 = 0x4f46_4354;

/// Writers queue behind a waiting check. So a check that meets a long import steps aside this often.
const PATIENCE: Duration = Duration::from_millis(100);

const LOCK_NOT_AVAILABLE: &str = "55P03";

/// Sorted, so that any two holders take several locks in the same order.
fn keys<'a>(places: impl IntoIterator<Item = &'a Place>) -> Vec<i32> {
    let spaces: BTreeSet<_> =
        places.into_iter().flat_map(Place::readings).map(|reading| reading.space()).collect();
    let key = |space: &str| {
        let digest = Sha256::digest(space);
        i32::from_be_bytes([digest[0], digest[1], digest[2], digest[3]])
    };
    spaces.into_iter().map(key).collect()
}

pub(crate) async fn shared(tx: &mut PgConnection, places: &[Place]) -> Result<()> {
    sqlx::query("SELECT pg_advisory_xact_lock_shared($1, key) FROM unnest($2::int[]) key")
        .bind(CLASS)
        .bind(keys(places))
        .execute(tx)
        .await?;
    Ok(())
}

/// A transaction that holds the lock exclusive. Only [`Exclusive::take`] makes one.
pub struct Exclusive {
    tx: Transaction,
    _held: Stopwatch,
}

impl Exclusive {
    pub async fn take(catalog: &Catalog, root: &Place) -> Result<Self> {
        let keys = keys([root]);
        let _waiting = Stopwatch::start(&LOCK_WAIT);
        loop {
            let mut tx = catalog.begin().await?;
            let timeout = "SELECT set_config('lock_timeout', $1, true)";
            sqlx::query(timeout).bind(PATIENCE.as_millis().to_string()).execute(&mut *tx).await?;
            let lock = "SELECT pg_advisory_xact_lock($1, key) FROM unnest($2::int[]) key";
            match sqlx::query(lock).bind(CLASS).bind(&keys).execute(&mut *tx).await {
                Ok(_) => {
                    sqlx::query(timeout).bind("0").execute(&mut *tx).await?;
                    return Ok(Self { tx, _held: Stopwatch::start(&LOCK_HELD) });
                }
                Err(sqlx::Error::Database(error)) if error.code().as_deref() == Some(LOCK_NOT_AVAILABLE) => {
                    tx.rollback().await?;
                    tokio::time::sleep(PATIENCE.mul_f32(rand::random())).await;
                }
                Err(error) => return Err(error.into()),
            }
        }
    }

    pub fn connection(&mut self) -> &mut PgConnection {
        &mut self.tx
    }

    pub async fn commit(self) -> Result<()> {
        Ok(self.tx.commit().await?)
    }
}
