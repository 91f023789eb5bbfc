//! Azure Blob Storage.

mod class;
mod locks;
mod protocol;
pub mod rights;

use async_trait::async_trait;
use chrono::TimeDelta;
use http::Method;
use object_store::azure::{
    AzureAuthorizer, AzureConfigKey as Setting, AzureCredentialProvider, MicrosoftAzureBuilder,
};
use object_store::client::HttpRequest;
use offcut_rules::root::Root;
use url::Url;

use crate::bucket::client::{Client, request, unsendable};
use crate::bucket::connect::{Endpoint, settings, token_retries, transport, unusable};
use crate::bucket::xml::Element;
use crate::bucket::{ClassMove, Cloud, ListRequest, Locking};
use crate::change::{Ability, Step};
use crate::error::{Result, StorageError};
use crate::options::{IMMUTABLE_DAYS, OptionKind, Options, ambient, flag, given, number, variable};
use crate::retention::{Retention, Versioning};
use protocol::{BlobProtocol, enumerate};

pub struct Azure {
    /// `None` if requests go unsigned.
    credentials: Option<AzureCredentialProvider>,
    account: String,
    /// The period of the container's immutability policy, if a person has given it.
    immutability: Option<TimeDelta>,
}

#[async_trait]
impl Cloud for Azure {
    fn option_kind(name: &str) -> OptionKind {
        match name.parse() {
            Ok(Setting::AccessKey | Setting::ClientSecret | Setting::SasKey | Setting::Token) => {
                OptionKind::Secret
            }
            Ok(Setting::FabricSessionToken | Setting::EncryptionKey) => OptionKind::Secret,
            Ok(Setting::ContainerName) => OptionKind::IN_ROOT,
            Ok(_) => OptionKind::Plain,
            Err(_) if name == IMMUTABLE_DAYS => OptionKind::Plain,
            Err(_) => OptionKind::of_other(name),
        }
    }

    fn write_headers(&self) -> &'static [(&'static str, &'static str)] {
        &[("x-ms-blob-type", "BlockBlob")]
    }

    fn variables() -> Options {
        variables(&ambient("AZURE_"))
    }

    async fn connect(root: &Root, options: &Options, variables: &Options) -> Result<Endpoint> {
        let (named, ambient) =
            (root.account().map(Into::into).or(account_in(options)), account_in(variables));
        let mut variables = variables.clone();
        // Another account's endpoint and token would reach its container of the same name.
        if named.is_some() && ambient.is_some() && named != ambient {
            for key in [Setting::Endpoint, Setting::AccessKey, Setting::SasKey, Setting::UseEmulator] {
                variables.remove(key.as_ref());
            }
        }
        use Setting::{AccessKey, ClientSecret, FederatedTokenFile, SasKey, Token, UseAzureCli};
        let credentials = [AccessKey, SasKey, Token, ClientSecret, FederatedTokenFile, UseAzureCli];
        let settings = settings(options, &variables, &credentials);
        let emulator = flag("use_emulator", settings.get(&Setting::UseEmulator))?;
        let account = named.as_deref().or(ambient.as_deref()).or(emulator.then_some("devstoreaccount1"));
        let account = account.ok_or_else(|| {
        StorageError::permanent(
            "no storage account is named: set the storage option account_name=NAME, or set AZURE_STORAGE_ACCOUNT_NAME",
        )
    })?;
        let endpoint = settings.get(&Setting::Endpoint).cloned();
        let service = if emulator {
            let host = endpoint.or_else(|| variable("AZURITE_BLOB_STORAGE_URL"));
            let host = host.as_deref().unwrap_or("http://127.0.0.1:10000").trim_end_matches('/');
            format!("{}/{account}", host.strip_suffix(&format!("/{account}")).unwrap_or(host))
        } else {
            let fabric = flag("use_fabric_endpoint", settings.get(&Setting::UseFabricEndpoint))?;
            let domain =
                if fabric { "fabric.microsoft.com" } else { domain_of(root).unwrap_or("core.windows.net") };
            endpoint.unwrap_or_else(|| format!("https://{account}.blob.{domain}"))
        };
        let mut transport = transport(&settings);
        if emulator {
            transport = transport.with_allow_http(true);
        }
        let builder = MicrosoftAzureBuilder::new().with_client_options(transport.clone());
        let builder = settings.iter().fold(builder, |builder, (key, value)| builder.with_config(*key, value));
        let builder =
            builder.with_account(account).with_container_name(root.bucket()).with_retry(token_retries());
        let credentials = builder.build().map_err(unusable)?.credentials().clone();
        let is_signed = !flag("skip_signature", settings.get(&Setting::SkipSignature))?;
        Ok(Endpoint {
            url: format!("{}/{}", service.trim_end_matches('/'), root.bucket()),
            cloud: Box::new(Self {
                credentials: is_signed.then_some(credentials),
                account: account.into(),
                immutability: number(options, IMMUTABLE_DAYS)?.map(|days| TimeDelta::days(days.into())),
            }),
            protocol: Box::new(BlobProtocol::default()),
            tried: "the storage options, AZURE_STORAGE_ACCOUNT_KEY, AZURE_STORAGE_SAS_TOKEN, \
                    AZURE_STORAGE_CONNECTION_STRING, AZURE_CLIENT_ID with a secret or a federated token, \
                    and a managed identity (for `az login`, set the storage option use_azure_cli=true)",
            transport,
            bulk: true,
            lists_in_order: false,
        })
    }

    async fn sign(&self, client: &Client, request: &mut HttpRequest) -> Result<()> {
        let Some(credentials) = &self.credentials else { return Ok(()) };
        let credential = client.credential(&**credentials).await?;
        AzureAuthorizer::new(&credential, &self.account).try_authorize(request).map_err(unsendable)
    }

    async fn locking(&self, client: &Client) -> Result<Locking> {
        locks::locking(client, self.immutability).await
    }

    async fn has_lock(&self, client: &Client, name: &str) -> Result<bool> {
        locks::has_lock(client, name).await
    }

    /// A shared access signature has to be in the source's URL too, and signing a read puts it there.
    async fn copy_headers(
        &self,
        client: &Client,
        _: &str,
        key: &str,
        tag: Option<&str>,
    ) -> Result<Vec<(&'static str, String)>> {
        let read = client.sign(request(Method::GET, &client.object_url(key)?, &[], String::new())?).await?;
        let condition = tag.map(|tag| ("x-ms-source-if-match", tag.to_owned()));
        Ok([("x-ms-copy-source", read.uri().to_string())].into_iter().chain(condition).collect())
    }

    fn version_parameter(&self) -> (&'static str, &'static str) {
        ("versionid", "2001-01-01T00:00:00.0000000Z")
    }

    async fn move_class(&self, client: &Client, job: ClassMove<'_>) -> Result<Step> {
        class::move_class(client, job).await
    }

    async fn try_moving(&self, client: &Client, _: &str, name: &str, to: &str) -> Result<()> {
        client.send(Method::HEAD, &client.object_url(name)?, &[], "", |reply| reply.status() == 404).await?;
        class::set_tier(client, name, to).await.map(drop)
    }

    fn rights(&self, ability: Ability<'_>) -> &'static str {
        match ability {
            Ability::MoveTo(_) => "a role or a signature that may read and write blobs",
            Ability::DeleteVersions => "Storage Blob Data Owner, or a signature that may delete versions",
            Ability::AbortUploads => "nothing, since Azure has no uploads to abort",
        }
    }

    async fn retention(&self, client: &Client, prefix: &str) -> Retention {
        let soft_delete = async {
            let service = format!("{}/", client.service());
            let reply = client.get(&service, &[("restype", "service"), ("comp", "properties")]).await.ok()?;
            let properties = Element::parse(reply.body(), "StorageServiceProperties").ok()?;
            let policy =
                properties.child("DeleteRetentionPolicy").filter(|own| own.get("Enabled") == Some("true"))?;
            // A year is the longest period that Azure offers.
            Some(TimeDelta::days(policy.number::<u16>("Days").unwrap_or(365).into()))
        };
        // The Blob API has no setting for versioning, but a blob written under it carries a version.
        let versioning = async {
            let (result, _) =
                enumerate(client, &ListRequest { limit: 20, ..ListRequest::deep(prefix) }).await.ok()?;
            result.child("Blobs")?.all("Blob").find_map(|blob| blob.get("VersionId")).map(|_| Versioning::On)
        };
        let (soft_delete, versioning) = futures::join!(soft_delete, versioning);
        Retention { versioning: versioning.unwrap_or_default(), soft_delete, has_object_lock: false }
    }
}

/// object_store's variables, and those of the `az` command, under object_store's names.
fn variables(ambient: &Options) -> Options {
    let connection = ambient.get("azure_storage_connection_string").map_or("", String::as_str);
    let field = |name: &str| {
        let mut fields = connection.split(';').filter_map(|field| field.trim().split_once('='));
        fields.find(|(field, _)| field.eq_ignore_ascii_case(name)).map(|(_, value)| value.to_owned())
    };
    let in_cloud = || {
        let protocol = field("DefaultEndpointsProtocol").unwrap_or("https".into());
        Some(format!("{protocol}://{}.blob.{}", field("AccountName")?, field("EndpointSuffix")?))
    };
    let aliases = [
        (Setting::AccountName, field("AccountName").or(ambient.get("azure_storage_account").cloned())),
        (Setting::AccessKey, field("AccountKey").or(ambient.get("azure_storage_key").cloned())),
        (Setting::SasKey, field("SharedAccessSignature")),
        (Setting::Endpoint, field("BlobEndpoint").or_else(in_cloud)),
        (Setting::UseEmulator, field("UseDevelopmentStorage")),
        (Setting::MsiEndpoint, variable("IDENTITY_ENDPOINT")),
    ];
    let aliases = aliases.into_iter().filter_map(|(key, value)| Some((key, value?)));
    aliases.chain(given::<Setting>(ambient)).map(|(key, value)| (key.as_ref().into(), value)).collect()
}

/// The account in `https://ACCOUNT.blob.…`, or in an emulator's `http://HOST/ACCOUNT`.
fn account_at(endpoint: &str) -> Option<String> {
    let url = Url::parse(endpoint).ok()?;
    let account = match url.host_str()?.split_once(".blob.") {
        Some((labels, _)) => labels.split('.').next(),
        None => url.path_segments()?.next(),
    };
    account.filter(|account| !account.is_empty()).map(Into::into)
}

fn account_in(settings: &Options) -> Option<String> {
    let mut settings = given::<Setting>(settings);
    settings.remove(&Setting::AccountName).or_else(|| account_at(settings.get(&Setting::Endpoint)?))
}

/// The cloud that a root such as `abfss://c@account.dfs.core.usgovcloudapi.net` is in.
fn domain_of(root: &Root) -> Option<&str> {
    let authority = root.url().split('/').nth(2)?;
    Some(authority.split_once(".dfs.").or(authority.split_once(".blob."))?.1)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Sends no request.
    fn url(root: &str, connection: &str) -> String {
        let ambient = Options::from([("azure_storage_connection_string".into(), connection.into())]);
        let options = Options::from([("account_key".into(), "ZHVtbXk=".into())]);
        let (root, variables) = (Root::parse(root).unwrap(), variables(&ambient));
        futures::executor::block_on(Azure::connect(&root, &options, &variables)).unwrap().url
    }

    #[test]
    fn the_cloud_comes_from_the_root_or_the_connection_string() {
        assert_eq!(url("az://c", "AccountName=a"), "https://a.blob.core.windows.net/c");
        assert_eq!(
            url("az://c", "AccountName=a;EndpointSuffix=core.example"),
            "https://a.blob.core.example/c"
        );
        assert_eq!(url("abfss://c@a.dfs.core.example/p", ""), "https://a.blob.core.example/c");
        assert_eq!(url("az://c", "UseDevelopmentStorage=true"), "http://127.0.0.1:10000/devstoreaccount1/c");
    }

    #[test]
    fn another_accounts_connection_string_does_not_redirect_a_root() {
        let connection = "BlobEndpoint=https://a.blob.core.example/;SharedAccessSignature=sig=x";
        assert_eq!(url("az://c", connection), "https://a.blob.core.example/c");
        assert_eq!(url("az://c@a", connection), "https://a.blob.core.example/c");
        assert_eq!(url("az://c@b", connection), "https://b.blob.core.windows.net/c");
    }
}
