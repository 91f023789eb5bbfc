//! S3, and the stores that imitate it.

mod class;
mod locks;
mod profile;
pub mod protocol;
pub mod rights;

use std::sync::Arc;

use async_trait::async_trait;
use http::HeaderValue;
use object_store::aws::{
    AmazonS3Builder, AmazonS3ConfigKey as Setting, AwsAuthorizer, AwsCredentialProvider,
};
use object_store::client::HttpRequest;
use offcut_rules::root::Root;
use reqsign_aws_core::SharedConfig;

use crate::bucket::client::{Client, Reply, header, in_path, unsendable};
use crate::bucket::connect::{Endpoint, settings, token_retries, transport, unusable};
use crate::bucket::xml::Element;
use crate::bucket::{ClassMove, Cloud, Locking, host};
use crate::change::{Ability, Step};
use crate::error::{Result, StorageError};
use crate::options::{IN_ORDER, NO_BULK, NO_ENCODING, OptionKind, Options, ambient, flag, given, variable};
use crate::retention::Retention;
use profile::ProfileFirst;
use protocol::S3Protocol;

/// An option that object_store does not have.
const PROFILE: &str = "profile";

pub struct S3 {
    /// `None` if requests go unsigned.
    credentials: Option<AwsCredentialProvider>,
    region: String,
    requester_pays: bool,
}

#[async_trait]
impl Cloud for S3 {
    fn option_kind(name: &str) -> OptionKind {
        match name.parse() {
            Ok(Setting::SecretAccessKey | Setting::Token) => OptionKind::Secret,
            Ok(Setting::Bucket) => OptionKind::IN_ROOT,
            Ok(Setting::S3Express) => OptionKind::Refused("is not supported: use a general purpose bucket"),
            Ok(Setting::Encryption(_)) => OptionKind::Refused(
                "is not supported: what Offcut writes gets the bucket's default encryption",
            ),
            Err(_) if ![PROFILE, NO_ENCODING, IN_ORDER].contains(&name) => OptionKind::of_other(name),
            _ => OptionKind::Plain,
        }
    }

    fn variables() -> Options {
        ambient("AWS_")
    }

    async fn connect(root: &Root, options: &Options, variables: &Options) -> Result<Endpoint> {
        let keys =
            [Setting::AccessKeyId, Setting::SecretAccessKey, Setting::Token, Setting::WebIdentityTokenFile];
        let chosen = given::<Setting>(options);
        let mut settings = settings(options, variables, &keys);
        if options.contains_key(PROFILE) {
            settings.retain(|key, _| chosen.contains_key(key) || !keys.contains(key));
        }
        if let Some(endpoint) = variable("AWS_EC2_METADATA_SERVICE_ENDPOINT") {
            settings.entry(Setting::MetadataEndpoint).or_insert(endpoint.trim_end_matches('/').into());
        }
        let transport = transport(&settings);

        let context = host::context(&transport);
        let named = options.get(PROFILE).cloned().or_else(|| variable("AWS_PROFILE"));
        let name = named.as_deref().unwrap_or("default");
        let has_keys =
            settings.contains_key(&Setting::AccessKeyId) || settings.contains_key(&Setting::SecretAccessKey);
        let profile = SharedConfig::new().with_profile(name).load(&context).await.map_err(unusable)?;

        let first = |keys: [Setting; 2]| {
            let found =
                [&chosen, &settings].into_iter().find_map(|from| keys.iter().find_map(|key| from.get(key)));
            found.map(String::as_str)
        };
        let region =
            first([Setting::Region, Setting::DefaultRegion]).or(profile.region()).unwrap_or("us-east-1");
        let of_service = profile::service_endpoint(&context, &profile).await;
        let endpoint = first([Setting::S3Endpoint, Setting::Endpoint])
            .or(of_service.as_deref())
            .or(profile.endpoint_url());
        let is_on = |key: Setting| flag(key.as_ref(), settings.get(&key));
        let bucket = root.bucket();
        let url = bucket_url(bucket, region, endpoint, is_on(Setting::VirtualHostedStyleRequest)?);

        let builder = AmazonS3Builder::new().with_client_options(transport.clone());
        let builder = settings.iter().fold(builder, |builder, (key, value)| builder.with_config(*key, value));
        let builder = builder.with_bucket_name(bucket).with_region(region).with_retry(token_retries());
        let mut credentials = builder.build().map_err(unusable)?.credentials().clone();
        let mut tried = "the storage options, AWS_ACCESS_KEY_ID, the AWS profile, AWS_WEB_IDENTITY_TOKEN_FILE, \
                     the container's role, and the instance's metadata service";
        if !has_keys && !chosen.contains_key(&Setting::WebIdentityTokenFile) {
            let has = |key| settings.contains_key(&key);
            // object_store takes a container's full URI only with a token file, and else asks the instance.
            let asks_instance = !(has(Setting::WebIdentityTokenFile) && has(Setting::RoleArn)
                || has(Setting::ContainerCredentialsRelativeUri)
                || has(Setting::ContainerCredentialsFullUri)
                    && has(Setting::ContainerAuthorizationTokenFile));
            let not_instance = has(Setting::ContainerCredentialsFullUri)
                || flag("AWS_EC2_METADATA_DISABLED", variables.get("aws_ec2_metadata_disabled"))?;
            let mut next = (!(asks_instance && not_instance)).then_some(credentials);
            // A profile that was asked for by name must not give way to the workload's identity.
            if named.is_some() {
                next = None;
                tried = "the storage options, and that profile in ~/.aws/credentials and ~/.aws/config";
            }
            let (is_named, name, region, known) =
                (named.is_some(), name.into(), region.into(), Default::default());
            credentials = Arc::new(ProfileFirst { name, is_named, region, context, next, known });
        }
        let payer = settings.get(&Setting::RequestPayer);
        let requester_pays = payer.is_some_and(|payer| payer == "requester") || is_on(Setting::RequestPayer)?;
        let credentials = (!is_on(Setting::SkipSignature)?).then_some(credentials);
        Ok(Endpoint {
            url,
            cloud: Box::new(Self { credentials, region: region.into(), requester_pays }),
            protocol: Box::new(S3Protocol),
            tried,
            transport,
            bulk: !flag(NO_BULK, settings.get(&Setting::DisableBulkDelete))?,
            // Of AWS's own buckets, only a directory bucket lists out of order, and its name says what it is.
            lists_in_order: endpoint.is_none() && !bucket.ends_with("-x-s3"),
        })
    }

    async fn sign(&self, client: &Client, request: &mut HttpRequest) -> Result<()> {
        let Some(credentials) = &self.credentials else { return Ok(()) };
        let credential = client.credential(&**credentials).await?;
        // The authorizer panics on text that no header can hold.
        for text in [&credential.key_id, &self.region].into_iter().chain(&credential.token) {
            HeaderValue::from_str(text).map_err(unsendable)?;
        }
        let authorizer = AwsAuthorizer::new(&credential, "s3", &self.region);
        authorizer.with_request_payer(self.requester_pays).try_authorize(request, None).map_err(unsendable)
    }

    async fn retention(&self, client: &Client, _: &str) -> Retention {
        protocol::retention(client).await
    }

    async fn locking(&self, client: &Client) -> Result<Locking> {
        locks::locking(client).await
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
        let condition = tag.map(|tag| ("x-amz-copy-source-if-match", tag.to_owned()));
        Ok([("x-amz-copy-source", format!("/{bucket}/{}", in_path(key)))]
            .into_iter()
            .chain(condition)
            .collect())
    }

    fn version_parameter(&self) -> (&'static str, &'static str) {
        ("versionId", "null")
    }

    fn writes_delete_markers(&self) -> bool {
        true
    }

    async fn move_class(&self, client: &Client, job: ClassMove<'_>) -> Result<Step> {
        class::move_class(client, job).await
    }

    async fn try_moving(&self, client: &Client, bucket: &str, name: &str, to: &str) -> Result<()> {
        class::try_moving(client, bucket, name, to).await
    }

    fn rights(&self, ability: Ability<'_>) -> &'static str {
        match ability {
            Ability::MoveTo(_) => "s3:GetObject, s3:PutObject, s3:GetObjectTagging and s3:PutObjectTagging",
            Ability::DeleteVersions => "s3:ListBucketVersions and s3:DeleteObjectVersion",
            Ability::AbortUploads => {
                "s3:ListBucketMultipartUploads, s3:ListMultipartUploadParts and s3:AbortMultipartUpload"
            }
        }
    }

    fn diagnose(&self, refusal: &Reply) -> Result<()> {
        let (region, error) = (&self.region, Element::parse(refusal.body(), "Error").unwrap_or_default());
        let suspect = self.credentials.is_some() && matches!(refusal.status().as_u16(), 301 | 307 | 400);
        match header(refusal, "x-amz-bucket-region").or(error.get("Region")) {
            Some(actual) if suspect && actual != region => Err(StorageError::permanent(format!(
                "the bucket is in the region {actual}, not {region}: set the storage option region={actual}"
            ))),
            _ => Ok(()),
        }
    }
}

/// The name and the domain of the part of AWS that a region is in.
fn partition(region: &str) -> (&'static str, &'static str) {
    match region {
        _ if region.starts_with("cn-") => ("aws-cn", "amazonaws.com.cn"),
        _ if region.starts_with("eusc-") => ("aws-eusc", "amazonaws.eu"),
        _ if region.starts_with("us-gov-") => ("aws-us-gov", "amazonaws.com"),
        _ => ("aws", "amazonaws.com"),
    }
}

/// Whatever the endpoint says, the URL names the root's bucket: locks and holds know it by no other name.
fn bucket_url(bucket: &str, region: &str, endpoint: Option<&str>, virtual_hosted: bool) -> String {
    let (_, domain) = partition(region);
    let aws = format!("https://s3.{region}.{domain}");
    let service = endpoint.unwrap_or(&aws).trim_end_matches('/');
    if !virtual_hosted {
        format!("{service}/{bucket}")
    } else if endpoint.is_some() && service.contains(&format!("://{bucket}.")) {
        service.into()
    } else {
        service.replacen("://", &format!("://{bucket}."), 1)
    }
}

#[cfg(test)]
mod tests {
    use super::bucket_url;

    #[test]
    fn the_address_always_names_the_roots_bucket() {
        for (endpoint, virtual_hosted, url) in [
            (None, false, "https://s3.eu-west-1.amazonaws.com/b"),
            (None, true, "https://b.s3.eu-west-1.amazonaws.com"),
            (Some("https://store.example/"), false, "https://store.example/b"),
            (Some("https://store.example"), true, "https://b.store.example"),
            (Some("https://b.store.example"), true, "https://b.store.example"),
            (Some("https://other.store.example"), true, "https://b.other.store.example"),
        ] {
            assert_eq!(bucket_url("b", "eu-west-1", endpoint, virtual_hosted), url);
        }
        assert_eq!(
            bucket_url("b", "eusc-de-east-1", None, false),
            "https://s3.eusc-de-east-1.amazonaws.eu/b"
        );
    }
}
