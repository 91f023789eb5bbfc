//! A run whose jobs the test does one at a time, so that it can act between any two steps.

use offcut_consumer::cleanups::BUILT_IN;
use offcut_consumer::executor::Cleanups;
use offcut_consumer::worker;
use offcut_shared::catalog::{Catalog, Transaction};
use offcut_shared::queue::runs::{self, Run};
use offcut_shared::safety::leases::{Lease, Wanted};
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use super::instance::{Instance, eventually};
use super::place::Place;

pub struct Stage {
    pub catalog: Catalog,
    pub cleanups: Cleanups,
    run: Run,
    next: Option<Lease>,
}

impl Stage {
    /// Starts a run that has done nothing yet.
    pub async fn begin(instance: &Instance, name: &str, place: &Place) -> Self {
        let (catalog, environment) = instance.environment(name).await;
        // This process cannot be given credentials in variables. The rate gives `after_the_mark` a place to stop.
        let prepare = sqlx::query("UPDATE environments SET options = $2, delete_rate = 100000 WHERE id = $1");
        let options = sqlx::types::Json(place.literal_options());
        prepare.bind(environment.id).bind(options).execute(catalog.pool()).await.unwrap();
        let run = offcut_producer::request::start(&catalog, "test", &environment, Default::default())
            .await
            .unwrap();
        Self { catalog, cleanups: BUILT_IN, run, next: None }
    }

    pub fn id(&self) -> uuid::Uuid {
        self.run.id
    }

    async fn take(&mut self) -> Option<Lease> {
        let wanted = Wanted::For { environment: self.run.environment_id, run: self.run.id };
        match self.next.take() {
            None => Lease::take(&self.catalog, wanted, &CancellationToken::new()).await.unwrap(),
            taken => taken,
        }
    }

    /// Does jobs until the next is of this kind, such as `sweep` or `delete`.
    pub async fn before(&mut self, kind: &str) {
        loop {
            let lease = self.take().await.unwrap_or_else(|| panic!("the run has no {kind} job"));
            if lease.job.work.kind().starts_with(kind) {
                return self.next = Some(lease);
            }
            worker::attempt(&self.catalog, self.cleanups, lease).await;
        }
    }

    /// Begins the next job in the background.
    pub async fn launch(&mut self) -> JoinHandle<()> {
        let (catalog, cleanups, lease) = (self.catalog.clone(), self.cleanups, self.take().await.unwrap());
        tokio::spawn(async move { worker::attempt(&catalog, cleanups, lease).await })
    }

    /// Stops the delete job when it has checked and holds the lock, and has not yet committed its mark.
    pub async fn under_the_lock(&mut self) -> Pause {
        self.pause_at("fences").await
    }

    /// Stops the delete job when its mark is committed, and it has removed no file yet.
    pub async fn after_the_mark(&mut self) -> Pause {
        self.pause_at("delete_turns").await
    }

    async fn pause_at(&mut self, table: &str) -> Pause {
        self.before("delete").await;
        let mut barrier = self.catalog.begin_bulk().await.unwrap();
        let lock = sqlx::AssertSqlSafe(format!("LOCK TABLE {table} IN SHARE MODE"));
        sqlx::query(lock).execute(&mut *barrier).await.unwrap();
        let job = self.launch().await;
        let waits = async || waits_for(&self.catalog, "relation").await.then_some(());
        eventually(&format!("the job writes to {table}"), waits).await;
        Pause { barrier, job }
    }

    pub async fn finish(mut self) -> Run {
        while let Some(lease) = self.take().await {
            worker::attempt(&self.catalog, self.cleanups, lease).await;
        }
        let run = runs::get(&self.catalog, self.run.id).await.unwrap();
        assert!(!run.state.is_active(), "{run:#?}");
        run
    }
}

pub struct Pause {
    barrier: Transaction,
    job: JoinHandle<()>,
}

impl Pause {
    /// Finishes another run meanwhile. It fails if that run gets as far as the paused job, where it would wait for ever.
    pub async fn overtaken_by(&self, other: Stage) -> Run {
        let catalog = other.catalog.clone();
        let both_wait = async || (sessions_waiting_for(&catalog, "relation").await > 1).then_some(());
        tokio::select! {
            run = other.finish() => run,
            () = eventually("the other run has ended", both_wait) => panic!("the other run got as far as the paused one"),
        }
    }

    pub async fn resume(self) {
        self.barrier.commit().await.unwrap();
        self.job.await.unwrap();
    }
}

/// Whether any session on this database waits for a lock of this type.
pub async fn waits_for(catalog: &Catalog, lock_type: &str) -> bool {
    sessions_waiting_for(catalog, lock_type).await > 0
}

async fn sessions_waiting_for(catalog: &Catalog, lock_type: &str) -> i64 {
    let query = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()
        AND backend_type = 'client backend' AND wait_event_type = 'Lock' AND wait_event = $1";
    sqlx::query_scalar(query).bind(lock_type).fetch_one(catalog.pool()).await.unwrap()
}
