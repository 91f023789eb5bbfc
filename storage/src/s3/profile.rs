//! AWS profiles, which object_store does not read. reqsign gets each credential, and this module follows a role to
//! its source, since reqsign's own chain takes only keys or single sign-on for one.

use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use object_store::CredentialProvider;
use object_store::aws::{AwsCredential, AwsCredentialProvider};
use reqsign_aws_core::{
    AssumeRoleCredentialProvider, AssumeRoleWithWebIdentityCredentialProvider, Credential,
    DefaultCredentialProvider, ECSCredentialProvider, EnvCredentialProvider, IMDSv2CredentialProvider,
    ProcessCredentialProvider, Profile, ProfileCredentialProvider, SharedConfig, StaticCredentialProvider,
};
use reqsign_aws_v4::RequestSigner;
use reqsign_core::{Context, Error, ProvideCredential, Result, Signer, SigningCredential};
use tokio::sync::Mutex;

/// How often a profile is read again. Keys in a file have no expiry, but people rotate them.
const REREAD: Duration = Duration::from_secs(300);

/// A profile's keys, role, single sign-on or process, and otherwise the workload's identity.
#[derive(Debug)]
pub struct ProfileFirst {
    pub name: String,
    /// A profile that was asked for by name never gives way to the workload's identity.
    pub is_named: bool,
    /// Where roles are assumed, unless the profile has a region of its own.
    pub region: String,
    pub context: Context,
    pub next: Option<AwsCredentialProvider>,
    pub known: Mutex<Option<(Instant, Option<Credential>)>>,
}

#[async_trait]
impl CredentialProvider for ProfileFirst {
    type Credential = AwsCredential;

    async fn get_credential(&self) -> object_store::Result<Arc<AwsCredential>> {
        let failed = |why: String| object_store::Error::Generic { store: "S3", source: why.into() };
        let mut known = self.known.lock().await;
        let found = match &*known {
            Some((read, found)) if read.elapsed() < REREAD && found.iter().all(|c| c.is_valid()) => {
                found.clone()
            }
            _ => {
                let found = self.find().await;
                let found = found.map_err(|error| failed(format!("profile {:?}: {error}", self.name)))?;
                known.insert((Instant::now(), found)).1.clone()
            }
        };
        drop(known);
        match (found, &self.next) {
            (Some(Credential { access_key_id, secret_access_key, session_token, .. }), _) => {
                Ok(Arc::new(AwsCredential {
                    key_id: access_key_id,
                    secret_key: secret_access_key,
                    token: session_token,
                }))
            }
            (None, Some(next)) => next.get_credential().await,
            (None, None) => Err(failed(format!("the profile {:?} is missing or has none", self.name))),
        }
    }
}

impl ProfileFirst {
    async fn find(&self) -> Result<Option<Credential>> {
        let (mut name, mut roles) = (self.name.clone(), Vec::<Profile>::new());
        let mut found = loop {
            let profile = SharedConfig::new().with_profile(&name).load(&self.context).await?;
            let Some(role) = profile.get("role_arn") else {
                break self.without_role(&profile, !self.is_named && roles.is_empty()).await?;
            };
            if roles.iter().any(|earlier| earlier.name() == name) {
                return Err(Error::config_invalid(format!("its chain of roles comes back to {name:?}")));
            }
            let sources = ["source_profile", "credential_source", "web_identity_token_file"];
            let first = match sources.map(|key| profile.get(key)) {
                [Some(source), None, _] if source != name => {
                    name = source.into();
                    roles.push(profile.clone());
                    continue;
                }
                [Some(_), None, _] => self.ask(ProfileCredentialProvider::new().with_profile(&name)).await?,
                [None, Some("Environment"), _] => self.ask(EnvCredentialProvider::new()).await?,
                [None, Some("EcsContainer"), _] => self.ask(ECSCredentialProvider::new()).await?,
                [None, Some("Ec2InstanceMetadata"), _] => self.ask(IMDSv2CredentialProvider::new()).await?,
                [None, None, Some(file)] => {
                    let provider =
                        AssumeRoleWithWebIdentityCredentialProvider::with_config(role.into(), file.into());
                    let provider = provider.with_role_session_name(session_name(&profile));
                    break self
                        .ask(provider.with_region(self.region(&profile)).with_regional_sts_endpoint())
                        .await?;
                }
                _ => {
                    return Err(Error::config_invalid(format!(
                        "the role of {name:?} needs one source: source_profile, web_identity_token_file, or a \
                         credential_source of Environment, EcsContainer or Ec2InstanceMetadata"
                    )));
                }
            };
            roles.push(profile);
            break first;
        };
        for role in roles.iter().rev() {
            let lacking =
                || Error::config_invalid(format!("the source of {:?} has no credentials", role.name()));
            found = self.assume(role, found.ok_or_else(lacking)?, self.region(&roles[0])).await?;
        }
        Ok(found)
    }

    async fn ask(
        &self,
        provider: impl ProvideCredential<Credential = Credential>,
    ) -> Result<Option<Credential>> {
        provider.provide_credential(&self.context).await
    }

    fn region(&self, profile: &Profile) -> String {
        profile.region().unwrap_or(&self.region).into()
    }

    /// reqsign's chain passes over a process that fails, and so would go on to another identity. Here that is an error.
    async fn without_role(&self, profile: &Profile, may_be_workload: bool) -> Result<Option<Credential>> {
        let chain = || {
            DefaultCredentialProvider::builder().with_profile(profile.name()).no_env().no_imds().no_process()
        };
        let first = if may_be_workload { chain().no_ecs() } else { chain().no_ecs().no_web_identity() };
        match (self.ask(first.build()).await?, profile.get("credential_process")) {
            (None, Some(command)) => self.ask(ProcessCredentialProvider::new().with_command(command)).await,
            (None, None) if may_be_workload => self.ask(chain().no_web_identity().build()).await,
            (found, _) => Ok(found),
        }
    }

    async fn assume(
        &self,
        profile: &Profile,
        source: Credential,
        region: String,
    ) -> Result<Option<Credential>> {
        let mut keys = StaticCredentialProvider::new(&source.access_key_id, &source.secret_access_key);
        if let Some(token) = &source.session_token {
            keys = keys.with_session_token(token);
        }
        let signer = Signer::new(self.context.clone(), keys, RequestSigner::new("sts", &region));
        let mut role =
            AssumeRoleCredentialProvider::new(profile.get("role_arn").unwrap_or_default().into(), signer)
                .with_role_session_name(session_name(profile))
                .with_region(region)
                .with_regional_sts_endpoint();
        if let Some(id) = profile.get("external_id") {
            role = role.with_external_id(id.into());
        }
        if let Some(seconds) = profile.get("duration_seconds") {
            let unreadable = |_| Error::config_invalid("duration_seconds is not a number");
            role = role.with_duration_seconds(seconds.parse().map_err(unreadable)?);
        }
        self.ask(role).await
    }
}

/// A trust policy may test this name, so the default is the one that earlier releases sent.
fn session_name(profile: &Profile) -> String {
    profile.get("role_session_name").unwrap_or("reqsign").into()
}

/// The `endpoint_url` under `s3` in the `[services NAME]` section that a profile names.
pub async fn service_endpoint(context: &Context, profile: &Profile) -> Option<String> {
    let name =
        profile.get("services").filter(|_| profile.get("ignore_configured_endpoint_urls") != Some("true"))?;
    let path = context.env_var("AWS_CONFIG_FILE").unwrap_or("~/.aws/config".into());
    let text = tokio::fs::read_to_string(context.expand_home_dir(&path)?).await.ok()?;
    let is_header = |line: &str| {
        let inside = line.strip_prefix('[').and_then(|rest| rest.split(']').next());
        inside.is_some_and(|inside| inside.split_whitespace().eq(["services", name]))
    };
    let value = |line: &str, key: &str| {
        let (found, value) = line.split_once('=')?;
        (found.trim() == key).then(|| value.split_whitespace().next().unwrap_or_default().to_owned())
    };
    let lines = text.lines().filter(|line| !line.trim().is_empty() && !line.trim().starts_with(['#', ';']));
    let section = lines.skip_while(|line| !is_header(line)).skip(1).take_while(|line| !line.starts_with('['));
    let below_s3 = section.skip_while(|line| value(line, "s3").is_none()).skip(1);
    below_s3.take_while(|line| line.starts_with([' ', '\t'])).find_map(|line| value(line, "endpoint_url"))
}
