//! Delivery through Redis, with a test for each fault of apalis-redis that the queue works round.

use offcut_shared::protocol::job::Lane;
use offcut_shared::queue::delivery::Queue;
use rustix::process::Signal;
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::Rig;
use crate::harness::instance::eventually;
use crate::harness::messages::{LANES, Messages, message};
use crate::harness::proxy::{Fate, Request};

const MANUAL: &str = LANES[0];

/// What may stay in Redis while no message waits: the receivers' registrations, and a wake-up flag.
pub fn leftovers(messages: &Messages) -> Vec<String> {
    let lasting = |key: &String| {
        key == "offcut:events"
            || key.contains(":workers")
            || key.ends_with(":signal")
            || key.starts_with("core:")
    };
    messages.keys().into_iter().filter(|key| !lasting(key)).collect()
}

async fn queue(rig: &Rig) -> Queue {
    let url = rig.offcut.redis().lock().unwrap().url();
    Queue::connect(&url).await.unwrap()
}

#[tokio::test]
async fn ten_thousand_due_jobs_wait_in_postgres_and_not_in_redis() {
    let rig = Rig::new("").await;
    rig.execute(
        r#"INSERT INTO jobs (id, environment_id, version, work, lane, turn, send_at)
           SELECT gen_random_uuid(), id, 1, '{"kind": "scan"}', 'scheduled', now(), now()
           FROM environments, generate_series(1, 10000)"#,
    )
    .await;
    let queue = queue(&rig).await;
    for _ in 0..3 {
        queue.dispatch(&rig.catalog).await.unwrap();
    }
    assert_eq!(Messages::of(&rig.offcut).stored(LANES[1]).len(), 32);
    let mut receiver = queue.receiver(Lane::Scheduled).await.unwrap();
    assert!(receiver.receive().await.unwrap().is_some());
}

#[tokio::test]
async fn a_worker_takes_the_manual_lane_first_and_leaves_in_redis_what_it_has_no_room_for() {
    let rig = Rig::new("").await;
    let (messages, queue, stop) = (Messages::of(&rig.offcut), queue(&rig).await, CancellationToken::new());
    let [scheduled, first, second] = [LANES[1], MANUAL, MANUAL].map(|lane| {
        let job = Uuid::new_v4();
        messages.push(lane, &format!("job-{job}"), &message(1, job));
        job
    });
    // Each handler reports its job, and goes on until the test drops the sender that comes with the report.
    let (report, mut handled) = mpsc::unbounded_channel();
    let working = queue.work(2, &stop, move |message| {
        let (sender, ended) = oneshot::channel::<()>();
        report.send((message.job, sender)).unwrap();
        async { _ = ended.await }
    });
    let watching = async {
        let [one, other] = [handled.recv().await.unwrap(), handled.recv().await.unwrap()];
        assert_eq!([one.0, other.0], [first, second]);
        // The worker shares this task, so it has its turns while a command runs.
        rig.offcut.ok("env list").await;
        assert_eq!(messages.stored(LANES[1]), [format!("job-{scheduled}")]);
        drop(one);
        assert_eq!(handled.recv().await.unwrap().0, scheduled);
        stop.cancel();
    };
    tokio::join!(working, watching);
    assert_eq!(leftovers(&messages), [""; 0]);
}

#[tokio::test]
async fn a_lost_message_is_sent_again_although_redis_remembers_its_id() {
    let rig = Rig::new("").await;
    rig.offcut.set("OFFCUT_LEASE", "2s");
    rig.due_table("t", 3).await;
    let run = rig.detach().await;
    let messages = Messages::of(&rig.offcut);
    assert_eq!(messages.ask::<u32>(&["DEL", &format!("{MANUAL}:scheduled")]), 1);
    assert_eq!(messages.stored(MANUAL).len(), 1);
    let _worker = rig.offcut.service("worker").await;
    rig.succeeds(&run, 3).await;
}

#[tokio::test]
async fn broken_messages_end_no_worker_and_leave_nothing_in_redis() {
    let rig = Rig::new("").await;
    rig.due_table("t", 3).await;
    let messages = Messages::of(&rig.offcut);
    messages.push(MANUAL, "binary", &[0xff, 0, 1]);
    messages.push(MANUAL, "cut-off", br#"{"version":1,"jo"#);
    messages.push(MANUAL, "007", &message(1, Uuid::new_v4()));
    messages.push_torn(MANUAL, "torn");
    let run = rig.detach().await;
    let mut worker = rig.offcut.service("worker").await;
    rig.succeeds(&run, 3).await;
    eventually("no message is left", async || leftovers(&messages).is_empty().then_some(())).await;
    assert!(worker.is_alive());
}

#[tokio::test]
async fn a_killed_workers_registration_and_message_are_removed_by_a_later_one() {
    let rig = Rig::new("").await;
    let (messages, workers) = (Messages::of(&rig.offcut), format!("{MANUAL}:workers"));
    let mut killed = rig.offcut.service("worker").await;
    let registered = async || messages.ask::<Vec<String>>(&["ZRANGE", &workers, "0", "-1"]).pop();
    let name = eventually("the worker has registered", registered).await;
    killed.kill().await;
    // As if it had died two hours ago, just after fetching a message.
    messages.push(MANUAL, "fetched", &message(1, Uuid::new_v4()));
    messages.ask::<()>(&["DEL", &format!("{MANUAL}:active")]);
    messages.ask::<()>(&["SADD", &format!("{MANUAL}:inflight:{name}"), "fetched"]);
    messages.ask::<()>(&["ZINCRBY", &workers, "-7200", &name]);

    queue(&rig).await.receiver(Lane::Manual).await.unwrap();
    assert_eq!(leftovers(&messages), [""; 0]);
    assert!(!messages.keys().iter().any(|key| key.contains(&name)));
}

#[tokio::test]
async fn a_job_outlasts_its_lease_and_a_flush_pause_and_restart_of_redis_and_runs_once() {
    let rig = Rig::new("").await;
    rig.offcut.set("OFFCUT_LEASE", "5s");
    rig.due_table("t", 3).await;
    let release = rig.hold_back(Request::is_delete);
    let mut workers =
        [rig.offcut.service("worker --concurrency 1").await, rig.offcut.service("worker").await];
    let run = rig.detach().await;
    rig.until("SELECT count(*) = 1 FROM deletions WHERE state = 'started'").await;

    let messages = Messages::of(&rig.offcut);
    messages.ask::<()>(&["FLUSHALL"]);
    messages.ask::<()>(&["CLIENT", "PAUSE", "800"]);
    messages.ask::<()>(&["PING"]);
    rig.offcut.redis().lock().unwrap().restart().unwrap();
    rig.until("SELECT now() > started_at + interval '6s' FROM deletions").await;
    assert!(rig.is("SELECT attempts = 1 AND lease IS NOT NULL FROM jobs WHERE ended_at IS NULL").await);

    release.cancel();
    rig.succeeds(&run, 3).await;
    assert!(workers.iter_mut().all(|worker| worker.is_alive()));
}

#[tokio::test]
async fn a_full_worker_stops_and_hands_its_jobs_back_and_the_next_starts_at_once() {
    let rig = Rig::new("--option timeout=10min").await;
    // Too long for a lapsed lease to bring a job back within this test.
    rig.offcut.set("OFFCUT_LEASE", "30min");
    let release = rig.hold_back(|_| true);
    let mut runs = Vec::new();
    for _ in 0..8 {
        runs.push(rig.detach().await);
    }
    let mut worker = rig.offcut.service("worker --concurrency 8").await;
    rig.until("SELECT count(lease) = 8 FROM jobs").await;
    worker.signal(Signal::TERM);
    assert_eq!(worker.wait().await, Some(0));
    assert!(rig.is("SELECT count(*) = 8 AND count(lease) = 0 FROM jobs").await);

    release.cancel();
    let _next = rig.offcut.service("worker").await;
    for run in &runs {
        rig.succeeds(run, 0).await;
    }
}

#[tokio::test]
async fn a_job_that_always_fails_gets_six_attempts_and_a_kill_counts_as_one() {
    let rig = Rig::new("").await;
    rig.offcut.set("OFFCUT_LEASE", "2s");
    rig.due_table("t", 3).await;
    let _never = rig.hold_back(|_| true);
    let run = rig.detach().await;
    let mut killed = rig.offcut.service("worker").await;
    rig.until("SELECT attempts = 1 FROM jobs").await;
    killed.kill().await;

    rig.proxy.decide(|_| async { Fate::error(500, "InternalError") });
    let worker = rig.offcut.service("worker").await;
    assert_eq!(rig.offcut.ended(&run).await["state"], "failed");
    let log = worker.log();
    let retried = [1, 5, 6].map(|attempt| log.contains(&format!("Attempt {attempt} failed")));
    assert_eq!(retried, [false, true, false], "{log}");
    assert!(rig.is("SELECT count(*) = 0 FROM jobs").await);
    assert_eq!(rig.place.keys().await.len(), 4);
}
