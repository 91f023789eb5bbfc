//! Credentials as people have them. Variables need a process of their own, in which every token and
//! metadata address is a loopback mock.

use std::fs;
use std::future::ready;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use offcut_storage::check_options;
use serde_json::json;

use super::*;
use crate::harness::bucket::container_signature;
use crate::harness::proxy::Fate;
use crate::harness::servers::{ACCESS_KEY, SECRET_KEY, fresh_dir};

const ROLE: &str = "arn:aws:iam::123456789012:role/offcut";
const NEVER: &str = "2999-01-01T00:00:00Z";

/// A host with an empty home, whose token services know nothing until a test says otherwise.
struct Host {
    home: PathBuf,
    tokens: Proxy,
}

impl Host {
    async fn new() -> Self {
        let host = Self { home: fresh_dir(), tokens: Proxy::before(&Place::minio().await).await };
        host.tokens.decide(|_| ready(Fate::Answer(404, String::new())));
        host
    }

    fn issue(&self, reply: impl ToString) {
        let reply = reply.to_string();
        self.tokens.decide(move |request| {
            let is_name =
                request.uri.path().ends_with("/api/token") || request.uri.path().ends_with("credentials/");
            ready(Fate::Answer(200, if is_name { "name".into() } else { reply.clone() }))
        });
    }

    fn write(&self, name: &str, text: &str) -> String {
        let path = self.home.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, text).unwrap();
        fs::set_permissions(&path, fs::Permissions::from_mode(0o700)).unwrap();
        path.to_str().unwrap().into()
    }

    /// What `check` says on this host: "ok", or its error.
    async fn check(&self, root: &str, options: &[(&str, &str)], variables: &[(&str, &str)]) -> String {
        let options: BTreeMap<_, _> = options.iter().copied().chain([("allow_http", "true")]).collect();
        let mock = self.tokens.endpoint();
        let urls = [
            "AWS_EC2_METADATA_SERVICE_ENDPOINT",
            "AWS_ENDPOINT_URL_STS",
            "IDENTITY_ENDPOINT",
            "AZURE_AUTHORITY_HOST",
        ];
        let mut child = tokio::process::Command::new(std::env::current_exe().unwrap());
        child.env_clear().env("HOME", &self.home).env("TEST_CHECK", json!([root, options]).to_string());
        child.envs(urls.map(|name| (name, &mock))).envs(variables.iter().copied());
        child.envs(
            ["GCE_METADATA_HOST", "GCE_METADATA_IP"].map(|name| (name, mock.trim_start_matches("http://"))),
        );
        let printed = rerun(&mut child, "storage::credentials::aws_variables_are_read").await;
        printed.split("<<").nth(1).unwrap().split(">>").next().unwrap().into()
    }
}

#[tokio::test]
async fn aws_variables_are_read() {
    // This test is also the child of `Host::check`.
    if let Ok(job) = std::env::var("TEST_CHECK") {
        let (root, options): (String, _) = serde_json::from_str(&job).unwrap();
        let checked = async { Store::open(&Root::parse(&root).unwrap(), &options).await?.check().await };
        return println!("<<{}>>", checked.await.map_or_else(|error| error.to_string(), |()| "ok".into()));
    }
    let (place, host) = (Place::minio().await, Host::new().await);
    let (endpoint, mounted) = (place.endpoint(), format!("{SECRET_KEY}\n"));
    let variables = [
        ("AWS_ENDPOINT_URL", &*endpoint),
        ("AWS_ACCESS_KEY_ID", ACCESS_KEY),
        ("AWS_SECRET_ACCESS_KEY", &mounted),
    ];
    assert_eq!(host.check(&place.root(), &[], &variables).await, "ok");

    let options = [("access_key_id", ACCESS_KEY), ("secret_access_key", "env:MINE")];
    let mine =
        [&variables[..], &[("MINE", SECRET_KEY), ("AWS_SESSION_TOKEN", "of-another-identity")]].concat();
    assert_eq!(host.check(&place.root(), &options, &mine).await, "ok");
    assert!(host.check(&place.root(), &options, &variables).await.contains("MINE, which is not set"));
    assert!(host.tokens.take_log().is_empty());
}

#[tokio::test]
async fn aws_profiles_are_read_and_a_misspelled_one_borrows_no_other_identity() {
    let (place, host) = (Place::minio().await, Host::new().await);
    let (root, endpoint) = (place.root(), place.endpoint());
    let keys = format!("aws_access_key_id = {ACCESS_KEY}\r\naws_secret_access_key = {SECRET_KEY}\r\n");
    host.write(".aws/credentials", &format!("[default]\r\n{keys}[backup]\r\n{keys}"));
    let printed = json!({"Version": 1, "AccessKeyId": ACCESS_KEY, "SecretAccessKey": SECRET_KEY});
    let program = host.write("keys", &format!("#!/bin/sh\necho '{printed}'\n"));
    host.write(".aws/config", &format!("[profile vault]\ncredential_process = {program}\n"));

    let at = ("endpoint", &*endpoint);
    let wrong = [("AWS_ACCESS_KEY_ID", "wrong"), ("AWS_SECRET_ACCESS_KEY", "wrong")];
    assert_eq!(host.check(&root, &[at], &[]).await, "ok");
    assert_eq!(host.check(&root, &[at], &[("AWS_PROFILE", "vault")]).await, "ok");
    assert_eq!(host.check(&root, &[at, ("profile", "backup")], &wrong).await, "ok");

    let token = host.write("token", "dummy");
    let pod = [("AWS_WEB_IDENTITY_TOKEN_FILE", &*token), ("AWS_ROLE_ARN", ROLE), ("AWS_REGION", "us-east-1")];
    let said = host.check(&root, &[at, ("profile", "bakcup")], &pod).await;
    assert!(said.contains("\"bakcup\" is missing") && said.contains("~/.aws/config"), "{said}");
    assert!(host.tokens.take_log().is_empty());
}

/// A store that lists nothing, whoever asks.
async fn open_store() -> Proxy {
    let store = Proxy::before(&Place::minio().await).await;
    store.decide(|request| {
        let listing = match request.query("comp") {
            Some(_) => "<EnumerationResults><Blobs/></EnumerationResults>",
            None => "<ListBucketResult><IsTruncated>false</IsTruncated></ListBucketResult>",
        };
        ready(Fate::Answer(200, listing.into()))
    });
    store
}

#[tokio::test]
async fn an_aws_workload_gets_its_role() {
    let (host, store) = (Host::new().await, open_store().await);
    let (token, uri) = (host.write("token", "dummy"), host.tokens.endpoint() + "/role");
    let role =
        json!({"AccessKeyId": "id", "SecretAccessKey": "secret", "Token": "issued", "Expiration": NEVER});
    let assumed = format!(
        "<AssumeRoleWithWebIdentityResponse><AssumeRoleWithWebIdentityResult><Credentials>\
         <AccessKeyId>ASIADUMMYDUMMYDUMMY0</AccessKeyId><SecretAccessKey>secret</SecretAccessKey>\
         <SessionToken>issued</SessionToken><Expiration>{NEVER}</Expiration>\
         </Credentials></AssumeRoleWithWebIdentityResult></AssumeRoleWithWebIdentityResponse>"
    );
    let container = ("AWS_CONTAINER_CREDENTIALS_FULL_URI", &*uri);
    let workloads: [(&[_], _, _); 4] = [
        (&[], role.to_string(), "/latest/api/token"),
        (&[container, ("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", &token)], role.to_string(), "/role"),
        (&[container, ("AWS_CONTAINER_AUTHORIZATION_TOKEN", "dummy")], role.to_string(), "/role"),
        (&[("AWS_WEB_IDENTITY_TOKEN_FILE", &token), ("AWS_ROLE_ARN", ROLE)], assumed, "/"),
    ];
    for (variables, reply, asked) in workloads {
        host.issue(reply);
        assert_eq!(
            host.check("s3://b", &[("endpoint", &store.endpoint())], variables).await,
            "ok",
            "{variables:?}"
        );
        assert_eq!(host.tokens.take_log()[0].uri.path(), asked);
        assert_eq!(store.take_log()[0].headers["x-amz-security-token"], "issued");
    }
}

#[tokio::test]
async fn a_profiles_service_endpoint_is_used_and_its_failing_process_is_reported() {
    let (host, store) = (Host::new().await, open_store().await);
    let program = host.write("keys", "#!/bin/sh\necho 'the vault is sealed' >&2\nexit 1\n");
    let config = format!(
        "[default]\ncredential_process = {program}\n\
         [profile own]\naws_access_key_id = id\naws_secret_access_key = secret\n\
         endpoint_url = {other}\nservices = mine\n\
         [services mine]\nsts =\n  endpoint_url = {other}\ns3 =\n  endpoint_url = {store}\n",
        other = host.tokens.endpoint(),
        store = store.endpoint(),
    );
    host.write(".aws/config", &config);
    assert_eq!(host.check("s3://b", &[("profile", "own")], &[]).await, "ok");
    assert_eq!(store.take_log().len(), 1);
    let said = host.check("s3://b", &[("endpoint", &store.endpoint())], &[]).await;
    assert!(said.contains("the vault is sealed"), "{said}");
    assert!(host.tokens.take_log().is_empty() && store.take_log().is_empty());
}

#[tokio::test]
async fn a_profiles_role_is_assumed_from_each_kind_of_source_with_no_region() {
    let (host, store) = (Host::new().await, open_store().await);
    let keys = "aws_access_key_id = SOURCEKEY\naws_secret_access_key = secret";
    let roles = [
        ("chained", "source_profile = keys".to_owned()),
        ("own", format!("source_profile = own\n{keys}")),
        ("ambient", "credential_source = Environment".into()),
        ("ring", "source_profile = ring2".into()),
        ("ring2", "source_profile = ring".into()),
    ];
    let roles = roles.map(|(name, source)| format!("[profile {name}]\nrole_arn = {ROLE}\n{source}\n"));
    host.write(".aws/config", &format!("[profile keys]\n{keys}\n{}", roles.concat()));
    host.issue(format!(
        "<AssumeRoleResponse><AssumeRoleResult><Credentials><AccessKeyId>ASIADUMMYDUMMYDUMMY0</AccessKeyId>\
         <SecretAccessKey>secret</SecretAccessKey><SessionToken>issued</SessionToken>\
         <Expiration>{NEVER}</Expiration></Credentials></AssumeRoleResult></AssumeRoleResponse>"
    ));
    let variables = [("AWS_ACCESS_KEY_ID", "AMBIENTKEY"), ("AWS_SECRET_ACCESS_KEY", "secret")];
    let endpoint = store.endpoint();
    let check = async |profile| {
        host.check("s3://b", &[("endpoint", &endpoint), ("profile", profile)], &variables).await
    };
    for (profile, signer) in [("chained", "SOURCEKEY"), ("own", "SOURCEKEY"), ("ambient", "AMBIENTKEY")] {
        assert_eq!(check(profile).await, "ok", "{profile}");
        assert!(host.tokens.take_log()[0].headers["authorization"].to_str().unwrap().contains(signer));
        assert_eq!(store.take_log()[0].headers["x-amz-security-token"], "issued");
    }
    assert!(check("ring").await.contains("comes back to"));
}

#[tokio::test]
async fn a_federated_google_account_exchanges_its_token_and_impersonates() {
    let (host, store) = (Host::new().await, open_store().await);
    host.issue(json!({
        "access_token": "exchanged", "expires_in": 3600, "accessToken": "impersonated", "expireTime": NEVER,
    }));
    let mock = host.tokens.endpoint();
    let account =
        format!("{mock}/v1/projects/-/serviceAccounts/a@p.iam.gserviceaccount.com:generateAccessToken");
    for (impersonation, token) in [(None, "Bearer exchanged"), (Some(account), "Bearer impersonated")] {
        let file = json!({
            "type": "external_account",
            "audience": "//iam.googleapis.com/projects/1/locations/global/workloadIdentityPools/p/providers/p",
            "subject_token_type": "urn:ietf:params:oauth:token-type:jwt",
            "token_url": format!("{mock}/v1/token"),
            "credential_source": { "file": host.write("token", "dummy-subject") },
            "service_account_impersonation_url": impersonation,
        });
        let path = host.write("federated.json", &file.to_string());
        let variables = [("GOOGLE_APPLICATION_CREDENTIALS", &*path)];
        assert_eq!(host.check("gs://b", &[("endpoint", &store.endpoint())], &variables).await, "ok");
        assert!(String::from_utf8_lossy(&host.tokens.take_log()[0].body).contains("dummy-subject"));
        assert_eq!(store.take_log()[0].headers["authorization"], token);
    }
}

#[tokio::test]
async fn google_and_azure_workloads_get_their_tokens() {
    let (host, store) = (Host::new().await, open_store().await);
    host.issue(json!({"access_token": "issued", "expires_in": 3600, "expires_on": "4000000000"}));
    let (token, endpoint) = (host.write("token", "dummy"), store.endpoint());
    let (client, tenant) = (("AZURE_CLIENT_ID", "client"), ("AZURE_TENANT_ID", "tenant"));
    let workloads: [(_, &[_], _); 4] = [
        ("gs://b", &[], "/computeMetadata/v1/instance/service-accounts/default/token"),
        ("az://c@a", &[], "/"),
        ("az://c@a", &[client, tenant, ("AZURE_FEDERATED_TOKEN_FILE", &*token)], "/tenant/oauth2/v2.0/token"),
        ("az://c@a", &[client, tenant, ("AZURE_CLIENT_SECRET", "dummy")], "/tenant/oauth2/v2.0/token"),
    ];
    for (root, variables, asked) in workloads {
        assert_eq!(host.check(root, &[("endpoint", &endpoint)], variables).await, "ok", "{variables:?}");
        assert_eq!(host.tokens.take_log()[0].uri.path(), asked);
        assert_eq!(store.take_log()[0].headers["authorization"], "Bearer issued");
    }

    let options = [("endpoint", &*endpoint), ("sas_token", "?sv=1&sig=mine")];
    assert_eq!(host.check("az://c@a", &options, workloads[2].1).await, "ok");
    assert_eq!(store.take_log()[0].query("sig").as_deref(), Some("mine"));
}

#[tokio::test]
async fn googles_credential_files_are_read_or_refused_by_type() {
    let (place, host) = (Place::gcs().await, Host::new().await);
    let key = host.write("key.json", &place.literal_options()["service_account_key"]);
    assert_eq!(host.check(&place.root(), &[], &[("GOOGLE_SERVICE_ACCOUNT", &key)]).await, "ok");

    let federated = host.write("federated.json", r#"{"type": "gdch_service_account"}"#);
    let variables = [("GOOGLE_APPLICATION_CREDENTIALS", &*federated)];
    let said = host.check(&place.root(), &[("endpoint", &place.endpoint())], &variables).await;
    assert!(said.contains("a service account's key"), "{said}");
}

#[tokio::test]
async fn azures_variables_and_connection_string_are_read() {
    let (place, host) = (Place::azurite().await, Host::new().await);
    let options = place.literal_options();
    let [endpoint, name, key] =
        ["endpoint", "account_name", "account_key"].map(|name| options[name].as_str());
    let connection =
        format!("DefaultEndpointsProtocol=http;AccountName={name};AccountKey={key};BlobEndpoint={endpoint};");
    assert_eq!(
        host.check(&place.root(), &[], &[("AZURE_STORAGE_CONNECTION_STRING", &connection)]).await,
        "ok"
    );
    let variables = [("AZURE_STORAGE_ACCOUNT", name), ("AZURE_STORAGE_KEY", key)];
    assert_eq!(host.check(&place.root(), &[("endpoint", endpoint)], &variables).await, "ok");
    let emulator = [("AZURITE_BLOB_STORAGE_URL", &*place.endpoint())];
    assert_eq!(host.check(&place.root(), &[("use_emulator", "true")], &emulator).await, "ok");
}

#[tokio::test]
async fn a_shared_access_signature_lists_and_deletes() {
    let place = Place::azurite().await;
    place.put_many(["t/a", "t/b", "t2/a"], "x").await;
    let mut options = place.literal_options();
    options.remove("account_key");
    options.insert("sas_token".into(), container_signature(&place.root()["az://".len()..]));
    assert_eq!(remove(&open_at(&place.root(), &options).await, &["t/"]).await, [gone(2, 2)]);
    assert_eq!(place.keys().await, set(&["t2/a"]));
}

#[tokio::test]
async fn missing_credentials_name_what_was_tried_also_when_the_metadata_service_is_silent() {
    let store = open_store().await;
    let check = async |(root, tried, silent): (&str, &str, bool)| {
        let host = Host::new().await;
        if silent {
            host.tokens.decide(|_| ready(Fate::Stall));
        }
        let said = host.check(root, &[("endpoint", &store.endpoint())], &[]).await;
        assert!(said.contains("no credentials were found") && said.contains(tried), "{said}");
    };
    let cases = [
        ("s3://b", "AWS_ACCESS_KEY_ID", false),
        ("s3://b", "AWS_ACCESS_KEY_ID", true),
        ("gs://b", "GOOGLE_APPLICATION_CREDENTIALS", false),
        ("az://c@a", "AZURE_STORAGE_ACCOUNT_KEY", false),
    ];
    futures::future::join_all(cases.map(check)).await;
    assert!(store.take_log().is_empty());
}

#[tokio::test]
async fn a_misspelled_bucket_fails_at_the_first_request_and_is_never_empty() {
    for place in [Place::minio().await, Place::garage().await, Place::azurite().await] {
        let (proxy, root) = (Proxy::before(&place).await, place.root() + "x");
        let store = open_at(&root, &proxy.reroute(place.literal_options())).await;
        let error = store.check().await.unwrap_err();
        let said = error.to_string();
        assert!(said.contains(&root) && said.contains("404") && said.contains("container's name"), "{said}");
        assert!(!error.is_transient() && proxy.take_log().len() == 1);
        assert!(store.survey(&keys(&["a", "b/"])).await.iter().all(Result::is_err));
    }
}

#[tokio::test]
async fn a_wrong_secret_or_region_is_named_and_the_secret_is_not_shown() {
    let place = Place::garage().await;
    for (name, value, remedy) in [
        ("secret_access_key", "hunter2", "check the credentials"),
        ("region", "eu-west-1", "region=us-east-1"),
    ] {
        let mut options = place.literal_options();
        options.insert(name.into(), value.into());
        let said = open_at(&place.root(), &options).await.check().await.unwrap_err().to_string();
        assert!(said.contains(remedy) && !said.contains("hunter2"), "{said}");
    }
}

#[test]
fn stored_options_hold_no_secret_and_no_unknown_key() {
    for (root, name, value, allowed) in [
        ("s3://b", "secret_access_key", "env:KEY", true),
        ("s3://b", "secret_access_key", "hunter2", false),
        ("s3://b", "aws_session_token", "hunter2", false),
        ("s3://b", "endpoint", "https://me:hunter2@store.example", false),
        ("s3://b", "regoin", "x", false),
        ("gs://b", "service_account_key", "hunter2", false),
        ("az://c", "sas_token", "hunter2", false),
        ("/srv", "region", "x", false),
    ] {
        let checked = check_options(&Root::parse(root).unwrap(), &[(name.into(), value.into())].into(), true);
        assert_eq!(checked.is_ok(), allowed, "{name}");
        assert!(!format!("{checked:?}").contains("hunter2"));
    }
}
