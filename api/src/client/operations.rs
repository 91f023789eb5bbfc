//! Each operation, with the request that stands for it on a server.

use std::io::Read;

use chrono::{DateTime, Utc};
use offcut_rules::policy::Policy;
use offcut_rules::span::Span;
use offcut_rules::time::TimeFormat;
use offcut_service::backups::Imported;
use offcut_service::configuration::{Applied, Exported, Permission, TomlFile};
use offcut_service::leftovers::{Consent, Leftovers, Query};
use offcut_service::ownership::{Adoption, CatalogStatus, OwnedRoot};
use offcut_service::plans::{PlanOutcome, PlanRequest};
use offcut_service::report::{Comparison, Report};
use offcut_service::rights::LeastRights;
use offcut_service::runs::Request;
use offcut_service::sites::{Extent, Receipt};
use offcut_service::sources::{SourceFile, Summary};
use offcut_service::trash::{Contents, Emptied, Entry, Release, Restoration};
use offcut_service::webhooks::{Webhook, WebhookSettings, WebhookTest};
use offcut_service::why::Explanation;
use offcut_shared::Result;
use offcut_shared::access::tokens::{Issued, Role, Token};
use offcut_shared::audit::{AuditEntry, Filter};
use offcut_shared::folding::Folding;
use offcut_shared::monitoring::scans::Scan;
use offcut_shared::protocol::environment::Environment;
use offcut_shared::protocol::paging::{Cursor, Page};
use offcut_shared::protocol::record::{NewBackup, TableState};
use offcut_shared::queue::runs::Run;
use offcut_shared::records::backups::{Backup, Recorded};
use offcut_shared::records::environments::Settings;
use offcut_shared::records::holds::{Hold, HoldTarget};
use offcut_shared::records::policies::NamedPolicy;
use offcut_shared::records::registrations::NewTable;
use offcut_shared::records::sites::Site;
use offcut_shared::records::tables::{Table, Which};
use reqwest::Method;
use serde_json::Value::Null;
use serde_json::json;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::Client;
use super::calls::{of_settings, of_table, with};
use super::continued::{EMPTYING, ERASING, RESTORING};
use super::remote::under;
use crate::lines::PlanPart;

/// Declares methods that call the operation of the same name, or else await the request after `=`.
macro_rules! operations {
    ($server:ident; $($name:ident($($argument:ident: $kind:ty),*) -> $result:ty = $request:expr;)*) => {
        impl Client {$(
            #[allow(unused_variables, reason = "a server reports no progress for some calls")]
            pub async fn $name(&self, $($argument: $kind),*) -> Result<$result> {
                match self {
                    Self::Local(operations) => operations.$name($($argument),*).await,
                    Self::Remote($server) => $request.await,
                }
            }
        )*}
    };
}

operations! {
    server;

    now() -> DateTime<Utc> = server.field("/catalog/time", "now");
    catalog_status() -> CatalogStatus = server.get("/catalog", Null);
    preview_adoption() -> CatalogStatus = server.preview_adoption();
    adopt_catalog(keep_modes: bool) -> Adoption = server.post("/catalog/adopt", json!({ "keep_modes": keep_modes }));

    environments(cursor: &Cursor) -> Page<Environment> = server.page("/environments", Null, cursor);
    environment(env: &str) -> Environment = server.get(&under(env, "")?, Null);
    create_environment(env: &str, settings: Settings) -> Environment
        = server.post("/environments", with(of_settings(settings), "name", env));
    update_environment(env: &str, settings: Settings) -> Environment
        = server.send(Method::PATCH, &under(env, "")?, of_settings(settings));
    pause_environment(env: &str) -> Environment = server.trigger(&under(env, "/pause")?, Null);
    delete_environment(env: &str) -> Environment = server.delete(&under(env, "")?, Null);
    restore_environment(env: &str) -> Environment = server.trigger(&under(env, "/restore")?, Null);
    forget_environment(env: &str) -> Environment = server.trigger(&under(env, "/forget")?, Null);
    preview_owning(env: &str, take_over: bool) -> OwnedRoot
        = server.get(&under(env, "/own")?, json!({ "take_over": take_over }));
    own_root(env: &str, take_over: bool) -> OwnedRoot
        = server.post(&under(env, "/own")?, json!({ "take_over": take_over }));
    least_rights(env: &str) -> LeastRights = server.get(&under(env, "/rights")?, Null);
    require_right_to_delete(env: &str) -> () = server.check_owner(env);

    policies(cursor: &Cursor) -> Page<NamedPolicy> = server.page("/policies", Null, cursor);
    policy(name: &str) -> NamedPolicy = server.get("/policy", json!({ "policy": name }));
    set_policy(name: &str, rules: Policy, confirm: bool) -> NamedPolicy
        = server.send(Method::PUT, "/policy", with(with(json!(rules), "name", name), "confirm", confirm));
    remove_policy(name: &str) -> NamedPolicy = server.delete("/policy", json!({ "policy": name }));
    compare_policy(env: &str, rules: Policy) -> Comparison = server.post(&under(env, "/compare-policy")?, json!(rules));

    sites(env: &str, cursor: &Cursor) -> Page<Site> = server.page(&under(env, "/sites")?, Null, cursor);
    site(env: &str, site: &str) -> Site = server.get(&under(env, "/site")?, json!({ "site": site }));
    set_site(env: &str, site: &str, policy: &str, confirm: bool) -> Site = server.set_site(env, site, policy, confirm);
    accept_site_size(env: &str, site: &str) -> Site
        = server.trigger(&under(env, "/site/accept-size")?, json!({ "site": site }));
    retire_site(env: &str, site: &str, after: Span) -> Site
        = server.post(&under(env, "/site/retire")?, json!({ "site": site, "after": after }));
    unretire_site(env: &str, site: &str) -> Site
        = server.trigger(&under(env, "/site/unretire")?, json!({ "site": site }));
    extent_of_site(env: &str, site: &str, prefix: Option<&str>) -> Extent
        = server.get(&under(env, "/site/erase")?, json!({ "site": site, "prefix": prefix }));
    erase_site(env: &str, site: &str, prefix: Option<&str>, stop: &CancellationToken) -> Receipt
        = server.until_complete(&under(env, "/site/erase")?, json!({ "site": site, "prefix": prefix }), ERASING, stop);
    remove_site(env: &str, site: &str) -> Site = server.delete(&under(env, "/site")?, json!({ "site": site }));

    backups(env: &str, site: Option<&str>, cursor: &Cursor) -> Page<Backup>
        = server.page(&under(env, "/backups")?, json!({ "site": site }), cursor);
    add_backup(env: &str, backup: NewBackup) -> Backup = server.add_backup(env, backup);
    import_backups(env: &str, input: Box<dyn Read + Send>, times: TimeFormat, policy: Option<String>) -> Imported
        = server.import_backups(env, input, times, policy);
    remove_backup(env: &str, location: &str) -> Backup
        = server.delete(&under(env, "/backups")?, json!({ "location": location }));

    holds(env: &str, cursor: &Cursor) -> Page<Hold> = server.page(&under(env, "/holds")?, Null, cursor);
    add_hold(env: &str, target: &HoldTarget, reason: &str) -> Hold
        = server.post(&under(env, "/holds")?, with(json!(target), "reason", reason));
    remove_hold(env: &str, target: &HoldTarget) -> Hold = server.delete(&under(env, "/holds")?, json!(target));

    tables(env: &str, state: Option<TableState>, cursor: &Cursor) -> Page<Table>
        = server.page(&under(env, "/tables")?, json!({ "state": state }), cursor);
    table(env: &str, which: Which<'_>) -> Table
        = server.get(&under(env, "/table")?, json!({ "table": which.name, "location": which.location }));
    register_table(env: &str, table: NewTable) -> Table = server.post(
        &under(env, "/tables")?,
        json!({ "name": table.name, "location": table.location, "managed": table.managed }),
    );
    import_tables(env: &str, input: Box<dyn Read + Send>) -> Recorded
        = server.upload(&under(env, "/tables/import")?, Null, input);
    claim_table(env: &str, name: &str, ttl: Option<Span>) -> Table
        = server.post(&under(env, "/tables/claim")?, json!({ "name": name, "ttl": ttl }));
    renew_table(env: &str, which: Which<'_>, ttl: Option<Span>) -> Table
        = server.post(&under(env, "/tables/renew")?, with(of_table(which), "ttl", ttl));
    publish_table(env: &str, which: Which<'_>) -> Table = server.post(&under(env, "/tables/publish")?, of_table(which));
    drop_table(env: &str, which: Which<'_>, purge: bool) -> Table
        = server.post(&under(env, if purge { "/tables/purge" } else { "/tables/drop" })?, of_table(which));
    undrop_table(env: &str, which: Which<'_>) -> Table = server.post(&under(env, "/tables/undrop")?, of_table(which));

    source(env: &str) -> Summary = server.get(&under(env, "/source")?, Null);
    set_source(env: &str, file: Result<SourceFile>) -> Summary = server.set_source(env, file);
    remove_source(env: &str) -> Summary = server.delete(&under(env, "/source")?, Null);

    leftovers(env: &str, query: Query) -> Leftovers = server.leftovers(env, query);
    delete_leftovers(env: &str, query: Query, consent: Consent, stop: &CancellationToken) -> Leftovers
        = server.delete_leftovers(env, query, consent, stop);

    why(env: &str, location: &str) -> Explanation = server.get(&under(env, "/why")?, json!({ "location": location }));
    report(env: Option<&str>) -> Report = server.get("/report", json!({ "environment": env }));
    audit_log(filter: Filter, cursor: &Cursor) -> Page<AuditEntry> = server.page(
        "/audit",
        json!({
            "environment": filter.environment, "event": filter.event, "run": filter.run, "since": filter.since,
            "until": filter.until,
        }),
        cursor,
    );
    fold_history(env: &str, after: Option<String>) -> Folding
        = server.post(&under(env, "/history/fold")?, json!({ "after": after }));
    note_export(env: &str, since: Option<DateTime<Utc>>, until: DateTime<Utc>) -> Environment
        = server.post(&under(env, "/history/checkpoint")?, json!({ "since": since, "until": until }));

    // A server records a run even while Redis is down.
    require_queue() -> () = std::future::ready(Ok(()));
    start_run(env: &str, request: Request) -> Run = server.start_run(env, request);
    runs(env: Option<&str>, cursor: &Cursor) -> Page<Run> = server.page("/runs", json!({ "environment": env }), cursor);
    run(id: Uuid) -> Run = server.get(&format!("/runs/{id}"), Null);
    scan_of_run(id: Uuid) -> Option<Scan> = server.field(&format!("/runs/{id}/scan"), "scan");
    approve_run(id: Uuid) -> Run = server.trigger(&format!("/runs/{id}/approve"), Null);
    retry_run(id: Uuid) -> Run = server.trigger(&format!("/runs/{id}/retry"), Null);
    cancel_run(id: Uuid) -> Run = server.trigger(&format!("/runs/{id}/cancel"), Null);
    follow_run(run: Run, progress: impl FnMut(&Run)) -> Run = server.follow_run(run, progress);
    run_inline(run: Run, stop: &CancellationToken, progress: impl FnMut(&Run)) -> Run
        = server.run_inline(run.id, stop, progress);

    trash(env: &str, cursor: &Cursor) -> Page<Entry> = server.page(&under(env, "/trash")?, Null, cursor);
    trash_contents(env: &str) -> Contents = server.get(&under(env, "/trash/contents")?, Null);
    restore_from_trash(env: &str, location: &str, stop: &CancellationToken, progress: impl FnMut(usize, usize))
        -> Restoration
        = server.until_complete(&under(env, "/trash/restore")?, json!({ "location": location }), RESTORING, stop);
    empty_trash(env: &str, by: Option<DateTime<Utc>>, stop: &CancellationToken, progress: impl FnMut(usize, usize))
        -> Emptied = server.until_complete(&under(env, "/trash/empty")?, json!({ "trashed_by": by }), EMPTYING, stop);
    trash_of_run(id: Uuid) -> Contents = server.get(&format!("/runs/{id}/trash"), Null);
    undo_run(id: Uuid, stop: &CancellationToken, progress: impl FnMut(usize, usize)) -> Restoration
        = server.until_complete(&format!("/runs/{id}/undo"), json!({}), RESTORING, stop);
    release_run(id: Uuid) -> Release = server.trigger(&format!("/runs/{id}/release"), Null);

    tokens(cursor: &Cursor) -> Page<Token> = server.page("/tokens", Null, cursor);
    create_token(name: &str, role: Role, env: Option<&str>) -> Issued
        = server.post("/tokens", json!({ "name": name, "role": role, "environment": env }));
    revoke_token(name: &str) -> Token = server.delete("/token", json!({ "name": name }));

    webhooks(cursor: &Cursor) -> Page<Webhook> = server.page("/webhooks", Null, cursor);
    add_webhook(settings: WebhookSettings) -> Webhook = server.post("/webhooks", json!(settings));
    test_webhook(name: &str) -> WebhookTest = server.trigger("/webhook/test", json!({ "webhook": name }));
    remove_webhook(name: &str) -> Webhook = server.delete("/webhook", json!({ "webhook": name }));

    export() -> Exported = server.get("/configuration", Null);
    apply(file: &TomlFile, permission: Permission) -> Applied = server.apply(file, permission);
}

impl Client {
    /// Hands over the items as they are decided, so that a large plan takes little memory.
    pub async fn plan(
        &self,
        env: &str,
        request: &PlanRequest,
        mut take: impl FnMut(PlanPart),
    ) -> Result<PlanOutcome> {
        match self {
            Self::Local(operations) => operations.plan(env, request, |batch| take(batch.into())).await,
            Self::Remote(server) => {
                let scope = json!({ "sites": request.sites, "as_of": request.as_of });
                server.lines(&under(env, "/plan/stream")?, scope, take).await
            }
        }
    }
}
