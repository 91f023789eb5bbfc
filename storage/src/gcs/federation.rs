//! Google's credential files for workload identity federation and for impersonation. object_store does not read them,
//! so reqsign does.

use std::sync::Arc;

use async_trait::async_trait;
use object_store::gcp::GcpCredential;
use object_store::{ClientOptions, CredentialProvider};
use reqsign_core::{Context, ProvideCredential, SigningCredential};
use reqsign_google::{Credential, FileCredentialProvider};
use serde_json::Value;
use tokio::sync::Mutex;

use crate::bucket::host;
use crate::options::variable;

#[derive(Debug)]
pub struct Federation {
    file: FileCredentialProvider,
    context: Context,
    known: Mutex<Option<Credential>>,
}

impl Federation {
    /// `None` unless the file that is named, or else gcloud's own, is of one of those types.
    pub fn of_file(named: Option<&String>, transport: &ClientOptions) -> Option<Self> {
        let of_gcloud = || Some(variable("HOME")? + "/.config/gcloud/application_default_credentials.json");
        let path = named.cloned().or_else(of_gcloud)?;
        let file: Value = serde_json::from_slice(&std::fs::read(&path).ok()?).ok()?;
        matches!(file["type"].as_str()?, "external_account" | "impersonated_service_account").then(|| Self {
            file: FileCredentialProvider::new(path),
            context: host::context(transport),
            known: Mutex::default(),
        })
    }
}

#[async_trait]
impl CredentialProvider for Federation {
    type Credential = GcpCredential;

    async fn get_credential(&self) -> object_store::Result<Arc<GcpCredential>> {
        let failed = |why: String| object_store::Error::Generic { store: "GCS", source: why.into() };
        let mut known = self.known.lock().await;
        if !known.as_ref().is_some_and(|credential| credential.is_valid()) {
            let found = self.file.provide_credential(&self.context).await;
            *known = found.map_err(|error| failed(format!("Google's credentials file: {error}")))?;
        }
        let token = known.as_ref().and_then(|credential| credential.token.as_ref());
        let token = token.ok_or_else(|| failed("Google's credentials file gave no token".into()))?;
        Ok(Arc::new(GcpCredential { bearer: token.access_token.clone() }))
    }
}
