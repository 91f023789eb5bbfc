//! Google Cloud Storage, which lists and deletes through S3's protocol.

mod class;
mod federation;
mod locks;
pub mod rights;

use std::sync::Arc;

use async_trait::async_trait;
use chrono::{TimeDelta, Utc};
use http::header::{AUTHORIZATION, DATE};
use object_store::client::HttpRequest;
use object_store::gcp::{GcpCredentialProvider, GoogleCloudStorageBuilder, GoogleConfigKey as Setting};
use offcut_rules::root::Root;
use serde_json::Value;

use crate::bucket::client::{Client, in_path, unsendable};
use crate::bucket::connect::{Endpoint, settings, token_retries, transport, unusable};
use crate::bucket::{ClassMove, Cloud, Condition, IF_GENERATION, Locking};
use crate::change::{Ability, Step};
use crate::error::{Result, StorageError};
use crate::options::{ENDPOINT, IN_ORDER, NO_ENCODING, OptionKind, Options, ambient, flag};
use crate::retention::{Retention, Versioning};
use crate::s3::protocol::{S3Protocol, retention};
use crate::survey::Object;
use federation::Federation;

/// The project that pays for requests to a Requester Pays bucket. object_store has no such option.
const USER_PROJECT: &str = "user_project";

pub struct Gcs {
    user_project: Option<String>,
    /// `None` if requests go unsigned.
    credentials: Option<GcpCredentialProvider>,
}

#[async_trait]
impl Cloud for Gcs {
    fn option_kind(name: &str) -> OptionKind {
        match name.parse() {
            Ok(Setting::ServiceAccountKey | Setting::BearerToken) => OptionKind::Secret,
            Ok(Setting::Bucket) => OptionKind::IN_ROOT,
            Ok(_) => OptionKind::Plain,
            Err(_) if [USER_PROJECT, NO_ENCODING, IN_ORDER].contains(&name) => OptionKind::Plain,
            Err(_) => OptionKind::of_other(name),
        }
    }

    fn variables() -> Options {
        ambient("GOOGLE_")
    }

    async fn connect(root: &Root, options: &Options, variables: &Options) -> Result<Endpoint> {
        use Setting::{ApplicationCredentials, BearerToken, ServiceAccount, ServiceAccountKey};
        let credentials = [ServiceAccount, ServiceAccountKey, ApplicationCredentials, BearerToken];
        let settings = settings(options, variables, &credentials);
        let transport = transport(&settings);
        let builder = GoogleCloudStorageBuilder::new().with_client_options(transport.clone());
        let builder = settings.iter().fold(builder, |builder, (key, value)| builder.with_config(*key, value));
        let has_key =
            [ServiceAccount, ServiceAccountKey, BearerToken].iter().any(|key| settings.contains_key(key));
        let credentials = if flag("skip_signature", settings.get(&Setting::SkipSignature))? {
            None
        } else if !has_key
            && let Some(federation) = Federation::of_file(settings.get(&ApplicationCredentials), &transport)
        {
            Some(Arc::new(federation) as GcpCredentialProvider)
        } else {
            let store = builder.with_bucket_name(root.bucket()).with_retry(token_retries()).build();
            let unreadable = |error: object_store::Error| match error.to_string() {
                text if text.contains("unknown variant") => StorageError::permanent(
                    "Google's credentials file is of a type that Offcut cannot use, or not beside a key: \
                     use one of a service account's key, a federated account, a user's login and the metadata server",
                ),
                text => unusable(text),
            };
            Some(store.map_err(unreadable)?.credentials().clone())
        };
        let in_key = || {
            let file = || std::fs::read_to_string(settings.get(&ServiceAccount)?).ok();
            let key = settings.get(&ServiceAccountKey).cloned().or_else(file)?;
            Some(serde_json::from_str::<Value>(&key).ok()?["gcs_base_url"].as_str()?.to_owned())
        };
        let endpoint = options.get(ENDPOINT).or(settings.get(&Setting::BaseUrl)).cloned().or_else(in_key);
        let endpoint = endpoint.as_deref().unwrap_or("https://storage.googleapis.com");
        Ok(Endpoint {
            url: format!("{}/{}", endpoint.trim_end_matches('/'), root.bucket()),
            cloud: Box::new(Self { credentials, user_project: options.get(USER_PROJECT).cloned() }),
            protocol: Box::new(S3Protocol),
            tried: "the storage options, GOOGLE_SERVICE_ACCOUNT, GOOGLE_APPLICATION_CREDENTIALS, \
                    gcloud's application default login, and the metadata server",
            transport,
            bulk: true,
            lists_in_order: false,
        })
    }

    async fn sign(&self, client: &Client, request: &mut HttpRequest) -> Result<()> {
        if let Some(project) = &self.user_project {
            request.headers_mut().insert("x-goog-user-project", project.parse().map_err(unsendable)?);
        }
        let Some(credentials) = &self.credentials else { return Ok(()) };
        let credential = client.credential(&**credentials).await?;
        let now = Utc::now().format("%a, %d %b %Y %H:%M:%S GMT").to_string();
        request.headers_mut().insert(DATE, now.try_into().map_err(unsendable)?);
        if !credential.bearer.is_empty() {
            let value = format!("Bearer {}", credential.bearer).try_into().map_err(unsendable)?;
            request.headers_mut().insert(AUTHORIZATION, value);
        }
        Ok(())
    }

    fn if_absent(&self) -> (&'static str, &'static str) {
        (IF_GENERATION, "0")
    }

    fn if_unchanged(&self, object: &Object) -> Option<Condition> {
        object.generation.clone().map(|generation| (IF_GENERATION, generation))
    }

    fn has_bulk_conditions(&self) -> bool {
        false
    }

    async fn locking(&self, _: &Client) -> Result<Locking> {
        Ok(Locking::EachKey)
    }

    async fn has_lock(&self, client: &Client, name: &str) -> Result<bool> {
        locks::has_lock(client, name).await
    }

    async fn copy_headers(
        &self,
        _: &Client,
        bucket: &str,
        key: &str,
        tag: Option<&str>,
    ) -> Result<Vec<(&'static str, String)>> {
        let condition = tag.map(|tag| ("x-goog-copy-source-if-match", tag.to_owned()));
        Ok([("x-goog-copy-source", format!("{bucket}/{}", in_path(key)))]
            .into_iter()
            .chain(condition)
            .collect())
    }

    fn version_parameter(&self) -> (&'static str, &'static str) {
        ("generation", "1")
    }

    fn versions_flag(&self) -> &'static str {
        "true"
    }

    fn listing_headers(&self) -> &'static [(&'static str, &'static str)] {
        &[("x-goog-interop-list-objects-format", "enabled")]
    }

    async fn move_class(&self, client: &Client, job: ClassMove<'_>) -> Result<Step> {
        class::move_class(client, job).await
    }

    async fn try_moving(&self, client: &Client, bucket: &str, name: &str, to: &str) -> Result<()> {
        class::try_moving(client, bucket, name, to).await
    }

    fn rights(&self, ability: Ability<'_>) -> &'static str {
        match ability {
            Ability::MoveTo(_) => "storage.objects.get, storage.objects.create and storage.objects.delete",
            Ability::DeleteVersions => "storage.objects.list and storage.objects.delete",
            Ability::AbortUploads => {
                "storage.multipartUploads.list, storage.multipartUploads.listParts and storage.multipartUploads.abort"
            }
        }
    }

    /// Only the JSON API tells of soft delete. Where that API does not answer, the XML API is asked.
    async fn retention(&self, client: &Client, _: &str) -> Retention {
        let reply = client.get(&json_url(client), &[("fields", "versioning,softDeletePolicy")]).await;
        let bucket = reply.ok().and_then(|reply| serde_json::from_slice::<Value>(reply.body()).ok());
        let Some(bucket) = bucket else { return retention(client).await };
        let seconds = bucket["softDeletePolicy"]["retentionDurationSeconds"]
            .as_str()
            .and_then(|text| text.parse().ok());
        Retention {
            versioning: if bucket["versioning"]["enabled"] == true {
                Versioning::On
            } else {
                Versioning::Off
            },
            soft_delete: seconds.filter(|seconds| *seconds > 0).and_then(TimeDelta::try_seconds),
            has_object_lock: false,
        }
    }
}

/// The bucket's address in the JSON API.
fn json_url(client: &Client) -> String {
    format!("{}/storage/v1/b{}", client.service(), &client.url[client.service().len()..])
}
