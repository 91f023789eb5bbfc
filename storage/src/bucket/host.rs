//! What reqsign's credential providers need from their host: variables, files, HTTP, commands and hashes.

use bytes::Bytes;
use object_store::ClientOptions;
use object_store::client::{HttpConnector, ReqwestConnector};
use reqsign_core::{self as reqsign, Context, OsEnv};
use ring::{digest, hmac};

pub fn context(transport: &ClientOptions) -> Context {
    let host = Host(transport.clone().with_allow_http(true));
    let context = Context::new().with_env(OsEnv).with_crypto(host.clone()).with_file_read(host.clone());
    context.with_http_send(host.clone()).with_command_execute(host)
}

#[derive(Debug, Clone)]
struct Host(ClientOptions);

fn unexpected(error: impl std::error::Error + Send + Sync + 'static) -> reqsign::Error {
    reqsign::Error::unexpected(error.to_string()).with_source(error)
}

impl reqsign::FileRead for Host {
    async fn file_read(&self, path: &str) -> reqsign::Result<Vec<u8>> {
        tokio::fs::read(path).await.map_err(unexpected)
    }
}

impl reqsign::HttpSend for Host {
    async fn http_send(&self, request: http::Request<Bytes>) -> reqsign::Result<http::Response<Bytes>> {
        let client = ReqwestConnector::default().connect(&self.0).map_err(unexpected)?;
        let (head, body) = client.execute(request.map(Into::into)).await.map_err(unexpected)?.into_parts();
        Ok(http::Response::from_parts(head, body.bytes().await.map_err(unexpected)?))
    }
}

impl reqsign::CommandExecute for Host {
    async fn command_execute(&self, program: &str, args: &[&str]) -> reqsign::Result<reqsign::CommandOutput> {
        let output = tokio::process::Command::new(program).args(args).kill_on_drop(true).output().await;
        let std::process::Output { status, stdout, stderr } = output.map_err(unexpected)?;
        Ok(reqsign::CommandOutput { status: status.code().unwrap_or(-1), stdout, stderr })
    }
}

impl reqsign::crypto::CryptoProvider for Host {
    fn sha1(&self, input: &[u8]) -> reqsign::Result<[u8; 20]> {
        digest::digest(&digest::SHA1_FOR_LEGACY_USE_ONLY, input).as_ref().try_into().map_err(unexpected)
    }

    fn sha256(&self, input: &[u8]) -> reqsign::Result<[u8; 32]> {
        digest::digest(&digest::SHA256, input).as_ref().try_into().map_err(unexpected)
    }

    fn hmac_sha1(&self, key: &[u8], input: &[u8]) -> reqsign::Result<[u8; 20]> {
        let key = hmac::Key::new(hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, key);
        hmac::sign(&key, input).as_ref().try_into().map_err(unexpected)
    }

    fn hmac_sha256(&self, key: &[u8], input: &[u8]) -> reqsign::Result<[u8; 32]> {
        hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), input).as_ref().try_into().map_err(unexpected)
    }
}
