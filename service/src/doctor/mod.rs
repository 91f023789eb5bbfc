//! Checks that an installation can do its work. It changes nothing in a store, apart from the scratch
//! files that it may be asked to try.

mod owners;
mod rights;
mod roots;
mod stores;
mod trash;
mod webhooks;
mod writes;
mod zones;

use futures::{StreamExt, stream};
use offcut_shared::catalog::{Catalog, identity, schema};
use offcut_shared::protocol::constant::{self, Constant};
use offcut_shared::queue::delivery::Queue;
use offcut_shared::queue::heartbeats::{self, Service};
use offcut_shared::records::{environments, source_parts, sources};
use offcut_shared::{Class, Code, Error, Result};
use serde::{Deserialize, Serialize};

use crate::operations::{CONCURRENCY, Operations, Servers};

/// Environments checked at once. A store that is down takes several seconds to say so.
const AT_ONCE: usize = 16;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = FindingStatus)]
pub enum Status {
    Ok,
    Warning,
    Failed,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Probing {
    ReadOnly,
    /// Also writes, moves and deletes scratch files under `.offcut/` in each root.
    Write,
}

#[derive(Debug, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Finding {
    #[serde(deserialize_with = "constant::read")]
    #[schema(value_type = String)]
    pub check: Constant,
    pub environment: Option<String>,
    pub status: Status,
    /// What was found and, unless all is well, what to do.
    pub message: String,
    /// The error behind a failure, for which a front end may add its remedy.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Object>)]
    pub error: Option<Error>,
}

impl Finding {
    fn new(check: &'static str, status: Status, message: impl Into<String>) -> Self {
        Self { check, environment: None, status, message: message.into(), error: None }
    }

    fn of<T>(check: &'static str, outcome: &Result<T>, well: impl Into<String>) -> Self {
        match outcome {
            Ok(_) => Self::new(check, Status::Ok, well),
            Err(error) => {
                Self { error: Some(error.clone()), ..Self::new(check, Status::Failed, error.to_string()) }
            }
        }
    }

    fn about(self, environment: &str) -> Self {
        Self { environment: Some(environment.into()), ..self }
    }
}

impl Operations {
    /// Examines the servers that this process was given, with this process's variables and mounts.
    pub async fn examine(&self, probing: Probing) -> Vec<Finding> {
        examine(&self.servers, probing).await
    }
}

/// Connects by itself, since a server that does not answer is a finding too.
pub async fn examine(servers: &Servers, probing: Probing) -> Vec<Finding> {
    let queue = async { Queue::connect(&servers.redis_url.clone()?).await };
    let (connected, queue) = tokio::join!(servers.connect("doctor", CONCURRENCY), queue);
    let database = Finding::new("database", Status::Ok, "Postgres answers");
    let redis = Finding::of("redis", &queue, "Redis answers");
    let catalog = match connected {
        Ok(operations) => operations.catalog,
        Err(error) if error.class() == Class::Failed && error.code != Code::ServerUnsupported => {
            return vec![database, Finding::of::<()>("schema", &Err(error), ""), redis];
        }
        unreachable => return vec![Finding::of("database", &unreachable, ""), redis],
    };
    let current = async { schema::require_current(&mut *catalog.connection().await?).await }.await;
    let version = format!("the schema is at version {}", schema::known_version());
    let mut findings = vec![database, Finding::of("schema", &current, version), redis];
    if let Err(error) = with_catalog(&catalog, probing, &mut findings).await {
        findings[0] = Finding::new("database", Status::Failed, error.to_string());
    }
    findings
}

async fn with_catalog(catalog: &Catalog, probing: Probing, findings: &mut Vec<Finding>) -> Result<()> {
    let original = identity::require_original(&mut *catalog.connection().await?).await;
    findings.push(Finding::of("catalog", &original, "it is the original"));
    for service in Service::ALL {
        let (check, effect) = match service {
            Service::Scheduler => ("scheduler", "no run starts by itself"),
            Service::Worker => ("worker", "only inline runs work"),
        };
        findings.push(match heartbeats::alive(catalog, service).await? {
            0 => Finding::new(
                check,
                Status::Failed,
                format!("none is running, so {effect}: start `offcut {check}`"),
            ),
            alive => Finding::new(check, Status::Ok, format!("{alive} running")),
        });
    }
    findings.extend(webhooks::check(catalog).await?);
    let environments = environments::all(catalog).await?;
    if environments.is_empty() {
        let message = "there is no environment yet: create one with `offcut env create`";
        findings.push(Finding::new("storage", Status::Warning, message));
        return Ok(());
    }
    findings.extend(zones::check(catalog, &environments).await?);
    let clock = stores::DatabaseClock::read(catalog).await?;
    let checks = environments.iter().map(|environment| async move {
        let mut findings = stores::check(environment, clock).await;
        if !findings.iter().any(|finding| finding.check == "storage" && finding.status == Status::Failed) {
            findings.extend(owners::check(catalog, environment).await);
            findings.extend(rights::check(catalog, environment).await);
            if probing == Probing::Write {
                findings.extend(writes::check(catalog, environment).await);
            }
        }
        findings
    });
    findings.extend(stream::iter(Vec::from_iter(checks)).buffered(AT_ONCE).concat().await);
    for environment in &environments {
        findings.extend(trash::check(catalog, environment).await?);
    }
    // Sources are examined in turn, since each holds a connection to the catalog meanwhile.
    for source in sources::all(catalog).await? {
        let environment = environments::get(catalog, &source.environment).await?;
        let outcome = offcut_consumer::sources::examine(catalog, &environment).await;
        let parts = source_parts::of(&mut *catalog.connection().await?, environment.id).await?;
        let counts = String::from_iter(parts.iter().map(|part| format!("; {part}")));
        let finding = match outcome {
            Ok(warnings) if !warnings.is_empty() => {
                Finding::new("source", Status::Warning, warnings.join("; ") + &counts)
            }
            outcome => Finding::of("source", &outcome, format!("it can be read{counts}")),
        };
        findings.push(finding.about(&environment.name));
    }
    findings.extend(roots::check(&environments).await?);
    Ok(())
}
