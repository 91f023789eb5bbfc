//! Uploads that nothing refers to, on the built binary.

mod applications;
mod doubts;
mod guards;
mod spellings;
mod uses;

use std::collections::BTreeSet;

use chrono::{Days, Utc};
use serde_json::{Value, json};

use crate::harness::instance::Instance;
use crate::harness::place::Place;
use crate::sources::{Theirs, assert_says, set_of, set_source, with_action};

const RUN: &str = "run prod --inline --yes";
const USED: &str = "media/photos/used.jpg";
const UNUSED: &str = "media/photos/stray.jpg";

fn source(settings: &str) -> String {
    format!("database.url_env = 'APP_DATABASE_URL'\n[unreferenced]\nprefix = 'media'\n{settings}")
}

/// An application with a table `posts`, which names one of its two old uploads. Offcut's account only reads.
struct App {
    offcut: Instance,
    place: Place,
    theirs: Theirs,
}

impl App {
    async fn on(theirs: Theirs, place: Place, flags: &str) -> Self {
        let app = Self { offcut: Instance::new().await, place, theirs };
        app.offcut.create("prod", &app.place, flags).await;
        app.theirs.run("CREATE TABLE posts (image text, body text); INSERT INTO posts VALUES ('photos/used.jpg', '')").await;
        app.offcut.set("APP_DATABASE_URL", &app.theirs.reader().await);
        app.put_old([USED, UNUSED]).await;
        app
    }

    async fn new() -> Self {
        Self::on(Theirs::postgres().await, Place::disk(), "").await
    }

    async fn put_old(&self, keys: impl IntoIterator<Item = impl AsRef<str>>) {
        for key in keys {
            self.place.put_aged(key.as_ref(), "data", Utc::now() - Days::new(90)).await;
        }
    }

    /// Sets the source, which makes the first search, and lets the grace pass.
    async fn set(&self, settings: &str) -> Value {
        let summary = set_source(&self.offcut, "prod", &source(settings)).await;
        self.offcut.a_week_passes().await;
        summary
    }

    async fn mention(&self, text: &str) {
        self.theirs.run_with("INSERT INTO posts (body) VALUES (?)", text).await;
    }

    /// Every key outside the trash.
    async fn keys(&self) -> BTreeSet<String> {
        self.place.keys().await.into_iter().filter(|key| !key.starts_with(".offcut/")).collect()
    }

    /// The keys that a run takes. It must end with this exit status.
    async fn lost_in_a_run(&self, code: i32) -> (BTreeSet<String>, Value) {
        let before = self.keys().await;
        let run = self.offcut.exits(code, &format!("{RUN} --output json")).await.json();
        (&before - &self.keys().await, run)
    }
}
