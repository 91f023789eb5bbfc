//! What a person should look at, with what to do about it.

use chrono::{DateTime, TimeDelta, Utc};
use offcut_consumer::price::Prices;
use offcut_shared::protocol::census::Census;
use offcut_shared::protocol::environment::Mode;
use offcut_shared::queue::runs::RunState;
use serde::{Deserialize, Serialize};

use super::words::{count, dollars, size};
use super::{EnvironmentReport, Subject, bill};

/// The alert for a missed run allows the same.
const RUN_GRACE: TimeDelta = TimeDelta::hours(6);

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Urgency {
    /// Cleanup or backups are not working.
    Problem,
    /// More could be saved or known.
    Advice,
}

#[derive(Debug, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Attention {
    pub urgency: Urgency,
    pub environment: Option<String>,
    pub message: String,
    /// The command to type next, if one helps.
    pub command: Option<String>,
}

pub(super) fn first_step() -> Attention {
    Attention {
        urgency: Urgency::Advice,
        environment: None,
        message: "There is no environment yet. Create one for the bucket or folder to clean.".into(),
        command: Some("offcut env create prod --root s3://BUCKET".into()),
    }
}

pub(super) fn of(
    subject: &Subject,
    report: &EnvironmentReport,
    sites_without_policy: i64,
    now: DateTime<Utc>,
) -> Vec<Attention> {
    let mut notes = Notes { environment: &subject.environment.name, found: Vec::new() };
    notes.runs(subject, now);
    notes.sites(subject, sites_without_policy);
    notes.storage(subject, report);
    report.unreferenced.iter().for_each(|census| notes.search(census));
    notes.found
}

struct Notes<'a> {
    environment: &'a str,
    found: Vec<Attention>,
}

impl Notes<'_> {
    fn add(&mut self, urgency: Urgency, message: impl Into<String>, command: impl Into<Option<String>>) {
        self.found.push(Attention {
            urgency,
            environment: Some(self.environment.into()),
            message: message.into(),
            command: command.into().map(|command| format!("offcut {command}")),
        });
    }

    fn runs(&mut self, subject: &Subject, now: DateTime<Utc>) {
        use Urgency::{Advice, Problem};
        let name = self.environment;
        if let Some(health) = &subject.health {
            if let Some(run) = health.held_runs.first() {
                let message =
                    "The brake holds a run, because it would delete unusually many backups or files.";
                self.add(Problem, message, format!("runs show {run}"));
            }
            if let Some(due) = health.due_at.filter(|due| now - *due > RUN_GRACE) {
                let due = due.format("%-d %b %Y, %H:%M UTC");
                self.add(
                    Problem,
                    format!("No run has succeeded since one was due on {due}."),
                    "doctor".to_owned(),
                );
            }
            for (many, what) in [(health.missing, "missing from storage"), (health.suspect, "suspect")] {
                if many > 0 {
                    let (message, run) = (
                        format!("The last run found {} {what}.", count(many, "kept backup")),
                        subject.run.as_ref(),
                    );
                    self.add(Problem, message, run.map(|run| format!("runs show {}", run.id)));
                }
            }
            if health.failed_deletions > 0 {
                let many = count(health.failed_deletions, "deletion");
                self.add(
                    Problem,
                    format!("{many} failed. The next run tries again."),
                    format!("plan {name}"),
                );
            }
        }
        match &subject.run {
            Some(run) if matches!(run.state, RunState::Failed | RunState::Partial) => {
                let how = if run.state == RunState::Failed { "failed" } else { "failed in part" };
                self.add(Problem, format!("The last run {how}."), format!("runs show {}", run.id));
            }
            Some(_) => {}
            None => {
                self.add(Advice, "No run has measured it yet. See what one would do.", format!("plan {name}"))
            }
        }
        let (due, enforce) = (subject.bytes_due(), format!("env update {name} --mode enforce"));
        match subject.environment.mode {
            Mode::Paused => {
                self.add(Problem, "It is paused, so nothing is deleted.", format!("env show {name}"))
            }
            Mode::Report if due > 0 => {
                let (bytes, usd) = (size(due), dollars(subject.price.monthly(due as f64)));
                let message =
                    format!("{bytes} is due to go, worth {usd} a month, but scheduled runs only report.");
                self.add(Advice, message, enforce);
            }
            _ => {}
        }
    }

    fn sites(&mut self, subject: &Subject, without_policy: i64) {
        let list = format!("site list {}", self.environment);
        if let Some(stopped) = &subject.stopped {
            let (many, names) = (count(stopped.sites.len(), "site"), stopped.names.join(", "));
            let more = if stopped.sites.len() > stopped.names.len() { " and others" } else { "" };
            self.add(
                Urgency::Problem,
                format!("Backups have stopped for {many}: {names}{more}."),
                list.clone(),
            );
        }
        if without_policy > 0 {
            let message =
                format!("Every backup is kept for {} with no policy.", count(without_policy, "site"));
            self.add(Urgency::Advice, message, list);
        }
    }

    fn search(&mut self, census: &Census) {
        let plan = format!("plan {}", self.environment);
        if let Some(doubt) = &census.doubt {
            self.add(Urgency::Problem, format!("No unreferenced file is deleted: {doubt}."), plan.clone());
        }
        if census.missing_count > 0 {
            let many = count(census.missing_count, "file");
            self.add(
                Urgency::Advice,
                format!("The last search found references to {many} missing from storage."),
                plan,
            );
        }
    }

    /// What is billed, shows in no listing, and has its cleanup turned off.
    fn hidden(&mut self, Subject { environment, scan, price, .. }: &Subject) {
        let Some(scan) = scan else { return };
        let name = self.environment;
        if let (Some(bytes @ 1..), None) = (scan.old_version_bytes, environment.old_versions) {
            let (bytes, usd) = (size(bytes), dollars(bill::of_old_versions(Prices::of(environment), scan)));
            let message = format!(
                "Old versions hold {bytes}, worth {usd} a month. Offcut can delete those that it left."
            );
            self.add(Urgency::Advice, message, format!("env update {name} --old-versions 30d"));
        }
        if let (Some(bytes @ 1..), None) = (scan.unfinished_upload_bytes, environment.stale_uploads) {
            let message = format!(
                "Unfinished uploads hold {}, worth {} a month.",
                size(bytes),
                dollars(price.monthly(bytes as f64))
            );
            self.add(Urgency::Advice, message, format!("env update {name} --stale-uploads 7d"));
        }
    }

    fn storage(&mut self, subject: &Subject, report: &EnvironmentReport) {
        use Urgency::{Advice, Problem};
        let name = self.environment;
        if report.deleted.bytes_not_freed > 0 {
            let message = format!(
                "{} was deleted while versioning, soft delete or object lock was on, so it is not yet \
                 counted as saved.",
                size(report.deleted.bytes_not_freed)
            );
            self.add(Advice, message, None);
        }
        self.hidden(subject);
        if subject.early_deletion_usd > 0.0 {
            let message = format!(
                "Files went before the {} days that the {} class bills, at an estimated charge of {}.",
                subject.price.minimum_days,
                subject.price.storage_class,
                dollars(subject.early_deletion_usd)
            );
            self.add(Advice, message, None);
        }
        if subject.scan.as_ref().is_some_and(|scan| !scan.complete) {
            let message = "The last scan could not read everything, so more may be stored.";
            self.add(Problem, message, format!("runs list {name}"));
        }
        let found = &report.unrecorded;
        if found.orphaned_directories > 0 {
            let (many, bytes) =
                (count(found.orphaned_directories, "table directory"), size(found.orphaned_bytes));
            let message = format!("The last scan found {many} with no record, holding {bytes}.");
            self.add(Advice, message, format!("env orphaned-locations {name}"));
        }
        if found.files > 0 {
            let (many, bytes) = (count(found.files, "file"), size(found.bytes));
            let message = format!("The last scan found {many} with no record, holding {bytes}.");
            self.add(Advice, message, format!("backup unrecorded {name} --prefix ."));
        }
    }
}
