//! A seeded fault campaign on real processes and servers. `scripts/campaign` runs a long one.
//!
//! Writers change the catalog of two environments that share an owned root, while schedulers, workers and orphan
//! deletions run and faults strike them. A third environment has a trash, which is undone and emptied meanwhile.
//! A fourth has every other cleanup and action.
//! A seed fixes the random choices, but not how processes interleave,
//! so a failure prints its whole history.

mod faults;
mod listener;
mod mishaps;
mod model;
mod stage;
mod tidier;
mod trasher;
mod verdict;
mod writer;

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::thread;
use std::time::Instant;

use futures::future::join_all;
use tokio_util::sync::CancellationToken;

use faults::Saboteur;
use listener::Listener;
use mishaps::Mishaps;
use stage::Stage;
use tidier::Tidier;
use trasher::Trasher;
use writer::Writer;

const WRITERS: u64 = 2;

/// How often each thing happened.
type Tally = BTreeMap<String, u64>;

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().expect(name))
}

fn faults_in(tally: &Tally) -> u64 {
    tally.iter().filter(|(what, _)| what.starts_with("fault: ")).map(|(_, count)| count).sum()
}

async fn campaign(seed: u64, faults: u64) -> Tally {
    let stage = Stage::set(seed).await;
    let mishaps = Mishaps::prepare(&stage).await;
    let mut tidier = Tidier::prepare(&stage).await;
    let mut listener = Listener::new(&stage).await;
    let (mut saboteur, stop) = (Saboteur::start(&stage, mishaps).await, CancellationToken::new());
    let writers = (0..WRITERS).map(|number| Writer::new(&stage, number).write_until(&stop));
    let striking = async {
        saboteur.strike(faults).await;
        stop.cancel();
    };
    let (mut models, trasher, (), (), ()) = tokio::join!(
        join_all(writers),
        Trasher::new(&stage).act_until(&stop),
        tidier.act_until(&stop),
        listener.ask_until(&stop),
        striking
    );
    tokio::join!(trasher.judge(), tidier.judge());
    models.push(saboteur.mishaps.model.clone());
    verdict::judge(&stage, &models).await;
    listener.judge().await;
    saboteur.assert_all_alive();
    stage.history.tally()
}

#[test]
fn under_faults_nothing_in_use_is_lost_and_all_that_is_due_goes_and_is_audited() {
    let (first, count) = (setting("CAMPAIGN_FIRST_SEED", 1), setting("CAMPAIGN_SEEDS", 2));
    let (faults, began) = (setting("CAMPAIGN_FAULTS", 32), Instant::now());
    let (seeds, total) = (Mutex::new(first..first + count), Mutex::new(Tally::new()));
    let next = || seeds.lock().unwrap().next();
    thread::scope(|scope| {
        for _ in 0..setting("CAMPAIGN_AT_ONCE", 2) {
            scope.spawn(|| {
                while let Some(seed) = next() {
                    let tally = tokio::runtime::Runtime::new().unwrap().block_on(campaign(seed, faults));
                    println!("seed {seed} passed, with {} faults", faults_in(&tally));
                    let mut total = total.lock().unwrap();
                    tally.into_iter().for_each(|(what, count)| *total.entry(what).or_default() += count);
                }
            });
        }
    });
    let total = total.into_inner().unwrap();
    total.iter().for_each(|(what, count)| println!("{count:>8}  {what}"));
    println!("{} faults over {count} seeds, in {:.0?}", faults_in(&total), began.elapsed());
}
