//! The requests whose bodies or answers take more than a line to make.

use std::io::Read;

use offcut_rules::time::{DateOrder, TimeFormat};
use offcut_service::backups::Imported;
use offcut_service::configuration::{Applied, Permission, TomlFile};
use offcut_service::doctor::{Finding, Probing};
use offcut_service::ownership::CatalogStatus;
use offcut_service::requests::Enqueued;
use offcut_service::runs::{self, Request};
use offcut_service::sources::{SourceFile, Summary};
use offcut_shared::protocol::record::NewBackup;
use offcut_shared::queue::runs::Run;
use offcut_shared::records::adoption;
use offcut_shared::records::backups::Backup;
use offcut_shared::records::environments::Settings;
use offcut_shared::records::sites::Site;
use offcut_shared::records::tables::Which;
use offcut_shared::{Code, Error, Result};
use reqwest::Method;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::remote::{Remote, under};
use crate::input::{MAX_UPLOAD_BYTES, upload_too_large};

/// An object with one more field.
pub(super) fn with(mut object: Value, name: &str, value: impl Serialize) -> Value {
    object[name] = json!(value);
    object
}

/// A route refuses empty `sites`, and takes none to mean the whole environment.
fn with_sites(object: Value, sites: &[String]) -> Value {
    if sites.is_empty() { object } else { with(object, "sites", sites) }
}

pub(super) fn of_table(which: Which<'_>) -> Value {
    json!({ "name": which.name, "location": which.location })
}

/// A setting that is not given is left out, and one that is turned off is null.
pub(super) fn of_settings(settings: Settings) -> Value {
    macro_rules! body {
        ($($name:ident),*) => {{
            let Settings { options, classes, $($name),* } = settings;
            let mut body = json!({ "options": options, "classes": classes });
            $(if let Some(value) = $name {
                body[stringify!($name)] = json!(value);
            })*
            body
        }};
    }
    body! {
        root, schedule, timezone, mode, brake, undo, trash, delete_rate, price_per_gb_month, storage_class, old_versions,
        stale_uploads, history, history_export
    }
}

impl Remote {
    /// Gives the schema's versions before and after.
    pub async fn migrate(&self) -> Result<(i64, i64)> {
        #[derive(Deserialize)]
        struct Migration {
            previous_version: i64,
            version: i64,
        }
        let Migration { previous_version, version } = self.trigger("/catalog/migrate", Value::Null).await?;
        Ok((previous_version, version))
    }

    pub async fn examine(&self, probing: Probing) -> Result<Vec<Finding>> {
        #[derive(Deserialize)]
        struct Examination {
            findings: Vec<Finding>,
        }
        let Examination { findings } = match probing {
            Probing::ReadOnly => self.get("/doctor", Value::Null).await?,
            Probing::Write => self.trigger("/doctor/write", Value::Null).await?,
        };
        Ok(findings)
    }

    pub async fn enqueue(&self, env: &str, key: &str, sites: &[String]) -> Result<Enqueued> {
        self.post(&under(env, "/requests")?, with_sites(json!({ "key": key }), sites)).await
    }

    pub(super) async fn preview_adoption(&self) -> Result<CatalogStatus> {
        let status: CatalogStatus = self.get("/catalog", Value::Null).await?;
        if status.copied_because.is_some() { Ok(status) } else { Err(adoption::nothing_to_adopt()) }
    }

    pub(super) async fn check_owner(&self, env: &str) -> Result<()> {
        self.get::<IgnoredAny>(&under(env, "/check-owner")?, Value::Null).await.map(drop)
    }

    /// The route answers 404 for an unknown policy, which to the operation is bad input.
    pub(super) async fn set_site(&self, env: &str, site: &str, policy: &str, confirm: bool) -> Result<Site> {
        let body = json!({ "name": site, "policy": policy, "confirm": confirm });
        self.send(Method::PUT, &under(env, "/site")?, body).await.map_err(|error| match error.code {
            Code::PolicyNotFound => Error { code: Code::UnknownPolicy, ..error },
            _ => error,
        })
    }

    pub(super) async fn add_backup(&self, env: &str, backup: NewBackup) -> Result<Backup> {
        let NewBackup { site, location, taken_at, policy, status, bytes, links, line: _ } = backup;
        let body = json!({
            "site": site, "location": location, "taken_at": taken_at, "policy": policy, "status": status,
            "bytes": bytes, "kind": links.kind, "parent": links.parent,
        });
        self.post(&under(env, "/backups")?, body).await
    }

    pub(super) async fn import_backups(
        &self,
        env: &str,
        input: Box<dyn Read + Send>,
        times: TimeFormat,
        policy: Option<String>,
    ) -> Result<Imported> {
        let order = times.order.map(|order| if order == DateOrder::DayFirst { "dmy" } else { "mdy" });
        let defaults = json!({ "policy": policy, "timezone": times.zone, "date_order": order });
        self.upload(&under(env, "/backups/import")?, defaults, input).await
    }

    pub(super) async fn upload<T: DeserializeOwned>(
        &self,
        route: &str,
        query: Value,
        input: Box<dyn Read + Send>,
    ) -> Result<T> {
        let reading = tokio::task::spawn_blocking(|| {
            let mut file = Vec::new();
            input.take(MAX_UPLOAD_BYTES as u64 + 1).read_to_end(&mut file).map(|_| file)
        });
        let file = reading
            .await?
            .map_err(|error| Code::InvalidImport.error(format!("the file cannot be read: {error}")))?;
        if file.len() > MAX_UPLOAD_BYTES {
            return Err(upload_too_large());
        }
        self.read(self.request(Method::POST, route, query).body(file)).await
    }

    /// Tells the server even of a file that could not be read, since a first source that fails is remembered.
    pub(super) async fn set_source(&self, env: &str, file: Result<SourceFile>) -> Result<Summary> {
        let body = match &file {
            Ok(file) => json!({ "toml": file.text() }),
            Err(error) => json!({ "toml": "", "unreadable": error.message }),
        };
        self.send(Method::PUT, &under(env, "/source")?, body).await.map_err(|error| match file {
            Err(own) if error.code == Code::InvalidSource => Error { code: own.code, ..error },
            _ => error,
        })
    }

    pub(super) async fn start_run(
        &self,
        env: &str,
        Request { key, sites, approve, shown }: Request,
    ) -> Result<Run> {
        let body = with_sites(json!({ "key": key, "approve": approve, "shown": shown }), &sites);
        self.post(&under(env, "/runs")?, body).await
    }

    pub(super) async fn follow_run(&self, run: Run, progress: impl FnMut(&Run)) -> Result<Run> {
        let route = format!("/runs/{}", run.id);
        runs::follow(run, || self.get(&route, Value::Null), progress).await
    }

    /// Has the server do a run's jobs. `stop` cancels the run.
    pub(super) async fn run_inline(
        &self,
        id: Uuid,
        stop: &CancellationToken,
        mut progress: impl FnMut(&Run),
    ) -> Result<Run> {
        let route = format!("/runs/{id}/work");
        let cancelling = async {
            stop.cancelled().await;
            match self.trigger::<Run>(&format!("/runs/{id}/cancel"), Value::Null).await {
                Err(error) if error.code != Code::WrongRunState => Err(error),
                _ => std::future::pending().await,
            }
        };
        tokio::select! {
            ended = self.lines(&route, json!({}), |run: Run| progress(&run)) => ended,
            failed = cancelling => failed,
        }
    }

    pub(super) async fn apply(&self, file: &TomlFile, permission: Permission) -> Result<Applied> {
        let body = match permission {
            Permission::DryRun => json!({ "dry_run": true }),
            Permission::ToExpire(backups) => json!({ "may_expire": backups }),
        };
        self.post("/configuration/apply", with(body, "toml", file.text())).await
    }
}
