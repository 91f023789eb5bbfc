//! A real Kubernetes API server with its etcd, on loopback. It has no node, so no pod ever runs.

use std::process::Command;

use reqwest::{Client, header};
use serde_json::{Value, json};

use super::output_of;
use crate::harness::instance::{Instance, eventually};
use crate::harness::launcher::home::free_port;
use crate::harness::launcher::process::Process;
use crate::harness::servers::program;

const TOKEN: &str = "dummy-token";

/// Its admission warns of any pod that the Pod Security Standard "restricted" would refuse.
const NAMESPACE: &str = "restricted";

pub struct Kubernetes {
    url: String,
    client: Client,
    _processes: [Process; 2],
}

#[derive(Debug)]
pub struct Verdict {
    pub is_accepted: bool,
    pub warnings: Vec<String>,
    /// As the server would store it, or else why it would not.
    pub object: Value,
}

impl Kubernetes {
    pub async fn start(machine: &Instance) -> Self {
        let [port, client_port, peer_port] = [(); 3].map(|()| free_port().unwrap());
        let (store, peer) =
            (format!("http://127.0.0.1:{client_port}"), format!("http://127.0.0.1:{peer_port}"));
        output_of(machine, "openssl", &["genrsa", "-out", "accounts.key", "2048"]).await;
        std::fs::write(machine.dir.join("tokens.csv"), format!("{TOKEN},tests,tests,system:masters\n"))
            .unwrap();
        let spawn = |name: &str, flags: String| {
            let mut command = Command::new(program(name).unwrap());
            command.args(flags.split_whitespace()).current_dir(&machine.dir);
            Process::spawn(name, &command, "KILL", &machine.dir.join(format!("{name}.log"))).unwrap()
        };
        let etcd = format!(
            "--data-dir=etcd --listen-client-urls={store} --advertise-client-urls={store} --listen-peer-urls={peer}
             --initial-advertise-peer-urls={peer} --initial-cluster=default={peer}"
        );
        let server = format!(
            "--etcd-servers={store} --bind-address=127.0.0.1 --advertise-address=127.0.0.1 --secure-port={port}
             --endpoint-reconciler-type=none --cert-dir=certificates --token-auth-file=tokens.csv
             --service-cluster-ip-range=10.0.0.0/24 --service-account-issuer=https://127.0.0.1
             --service-account-key-file=accounts.key --service-account-signing-key-file=accounts.key"
        );
        let _processes = [spawn("etcd", etcd), spawn("kube-apiserver", server)];
        #[allow(deprecated, reason = "ring is the one provider in the build")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let client = Client::builder().no_proxy().danger_accept_invalid_certs(true).build().unwrap();
        let this = Self { url: format!("https://127.0.0.1:{port}"), client, _processes };
        this.serves("/readyz").await;
        let labels = json!({ "pod-security.kubernetes.io/warn": "restricted" });
        this.create("/api/v1/namespaces", json!({ "metadata": { "name": NAMESPACE, "labels": labels } }))
            .await;
        this
    }

    async fn serves(&self, path: &str) {
        let ask = || self.client.get(format!("{}{path}", self.url)).bearer_auth(TOKEN).send();
        eventually(&format!("Kubernetes serves {path}"), async || ask().await.ok()?.error_for_status().ok())
            .await;
    }

    async fn create(&self, path: &str, object: Value) {
        let answer = self
            .client
            .post(format!("{}{path}", self.url))
            .bearer_auth(TOKEN)
            .json(&object)
            .send()
            .await
            .unwrap();
        assert!(answer.status().is_success(), "{}", answer.text().await.unwrap());
    }

    /// Declares a kind of the Prometheus Operator's. Its own schema is not at hand, so any `spec` passes.
    pub async fn declare(&self, kind: &str) {
        let (group, plural) = ("monitoring.coreos.com", kind.to_lowercase() + "s");
        let schema =
            json!({ "openAPIV3Schema": { "type": "object", "x-kubernetes-preserve-unknown-fields": true } });
        let spec = json!({
            "group": group, "scope": "Namespaced", "names": { "kind": kind, "plural": plural },
            "versions": [{ "name": "v1", "served": true, "storage": true, "schema": schema }],
        });
        let definition = json!({ "metadata": { "name": format!("{plural}.{group}") }, "spec": spec });
        self.create("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", definition).await;
        self.serves(&format!("/apis/{group}/v1/{plural}")).await;
    }

    /// Creates one YAML document in a dry run, in which an unknown or repeated field is an error.
    pub async fn dry_run(&self, manifest: &str) -> Verdict {
        let field = |name: &str| manifest.lines().find_map(|line| line.strip_prefix(name)).unwrap();
        let (version, kind) = (field("apiVersion: "), field("kind: ").to_lowercase());
        let (apis, ending) =
            (if version == "v1" { "api" } else { "apis" }, if kind.ends_with('s') { "es" } else { "s" });
        let url = format!(
            "{}/{apis}/{version}/namespaces/{NAMESPACE}/{kind}{ending}?dryRun=All&fieldValidation=Strict",
            self.url
        );
        let request =
            self.client.post(url).bearer_auth(TOKEN).header(header::CONTENT_TYPE, "application/yaml");
        let answer = request.body(manifest.to_owned()).send().await.unwrap();
        let warnings = answer
            .headers()
            .get_all(header::WARNING)
            .iter()
            .map(|text| text.to_str().unwrap().into())
            .collect();
        Verdict { is_accepted: answer.status().is_success(), warnings, object: answer.json().await.unwrap() }
    }
}
