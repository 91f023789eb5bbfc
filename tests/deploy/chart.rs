//! The chart, rendered by Helm and judged by Kubernetes.

use std::collections::BTreeMap;

use super::kubernetes::Kubernetes;
use super::*;
use crate::harness::launcher::home::free_port;

/// Every switch that the manual's own example leaves off.
const EVERYTHING: &str = "
env: [{ name: AWS_REGION, value: eu-west-1 }]
volumes: [{ name: root, persistentVolumeClaim: { claimName: backups } }]
volumeMounts: [{ name: root, mountPath: /backups }]
image: { pullSecrets: [{ name: registry }] }
serviceAccount: { podLabels: { azure.workload.identity/use: true } }
worker: { autoscaling: { enabled: true } }
server: { ingress: { enabled: true, className: internal, host: offcut.example.com, tlsSecret: tls } }
monitoring: { enabled: true, labels: { release: prometheus } }
";

async fn render(machine: &Instance, values: &[&str]) -> Vec<String> {
    let mut arguments = vec!["template".into(), "offcut".into(), top().join("deploy").display().to_string()];
    for (number, text) in values.iter().enumerate() {
        std::fs::write(machine.dir.join(format!("{number}.yaml")), text).unwrap();
        arguments.push(format!("--values={number}.yaml"));
    }
    let rendered = output_of(machine, "helm", &arguments).await;
    rendered.split("\n---").filter(|document| document.contains("\nkind: ")).map(Into::into).collect()
}

/// The objects by kind and name. Each must be accepted with no warning.
async fn accepted(kubernetes: &Kubernetes, manifests: &[String]) -> BTreeMap<String, Value> {
    let mut objects = BTreeMap::new();
    for manifest in manifests {
        let verdict = kubernetes.dry_run(manifest).await;
        assert!(verdict.is_accepted && verdict.warnings.is_empty(), "{manifest}\n{verdict:#?}");
        let [kind, name] =
            ["/kind", "/metadata/name"].map(|path| verdict.object.pointer(path).unwrap().as_str().unwrap());
        objects.insert(format!("{kind} {name}"), verdict.object.clone());
    }
    objects
}

/// Starts a container's arguments and variables as a plain process, and asks its probes.
async fn start(machine: &Instance, container: &Value) {
    let (process, address) = (machine.through("", ""), format!("127.0.0.1:{}", free_port().unwrap()));
    for variable in container["env"].as_array().unwrap() {
        let value = match variable["valueFrom"]["secretKeyRef"]["key"].as_str() {
            Some("database-url") => machine.database_url.clone(),
            Some("redis-url") => machine.redis().lock().unwrap().url(),
            _ => variable["value"].as_str().unwrap().into(),
        };
        process.set(variable["name"].as_str().unwrap(), &value);
    }
    let line = words(&container["args"]).join(" ").replace("0.0.0.0:8080", &address);
    if container["ports"].is_null() {
        return drop(process.ok(&line).await);
    }
    let running = process.spawn(&line);
    running.logs("is running").await;
    for probe in ["startupProbe", "livenessProbe", "readinessProbe"] {
        let url = format!("http://{address}{}", container[probe]["httpGet"]["path"].as_str().unwrap());
        output_of(machine, "curl", &["--fail", "--silent", "--show-error", &url]).await;
    }
}

#[tokio::test]
async fn a_real_api_server_accepts_the_chart_in_a_dry_run_and_its_commands_answer_their_probes() {
    let machine = Instance::new().await;
    let kubernetes = Kubernetes::start(&machine).await;
    tokio::join!(kubernetes.declare("PodMonitor"), kubernetes.declare("PrometheusRule"));

    let plain = render(&machine, &["image: { repository: offcut }"]).await;
    assert_eq!(accepted(&kubernetes, &plain).await.len(), 6);
    let worker = plain.iter().find(|manifest| manifest.contains("name: offcut-worker")).unwrap();
    assert!(!kubernetes.dry_run(&worker.replace("livenessProbe", "livenesProbe")).await.is_accepted);
    assert!(
        !kubernetes
            .dry_run(&worker.replace("runAsNonRoot: true", "runAsNonRoot: false"))
            .await
            .warnings
            .is_empty()
    );

    let example = include_str!("../../docs/kubernetes.md")
        .split("```yaml\n")
        .nth(1)
        .unwrap()
        .split("```")
        .next()
        .unwrap();
    let objects = accepted(&kubernetes, &render(&machine, &[example, EVERYTHING]).await).await;
    assert_eq!(objects.len(), 10, "{:?}", objects.keys());
    assert!(
        objects["ServiceAccount offcut"]["metadata"]["annotations"]["eks.amazonaws.com/role-arn"].is_string()
    );
    for name in [
        "Job offcut-migration",
        "Deployment offcut-scheduler",
        "Deployment offcut-server",
        "Deployment offcut-worker",
    ] {
        let pod = &objects[name]["spec"]["template"];
        let has_identity = name.ends_with("server") || name.ends_with("worker");
        assert_eq!(pod["spec"]["serviceAccountName"] == "offcut", has_identity, "{name}");
        assert_eq!(
            pod["metadata"]["labels"]["azure.workload.identity/use"] == "true",
            has_identity,
            "{name}"
        );
        assert_eq!(pod["spec"]["containers"][0]["securityContext"]["readOnlyRootFilesystem"], true);
        start(&machine, &pod["spec"]["containers"][0]).await;
    }

    let (server, url) = machine.serve("").await;
    let metrics = output_of(&machine, "curl", &["--fail", "--silent", &format!("{url}/metrics")]).await;
    for scaled_by in objects["HorizontalPodAutoscaler offcut-worker"]["spec"]["metrics"].as_array().unwrap() {
        let name = scaled_by["external"]["metric"]["name"].as_str().unwrap();
        assert!(metrics.contains(&format!("\n{name}{{lane=")), "{name}: {}", server.log());
    }
    std::fs::write(machine.dir.join("rules.json"), objects["PrometheusRule offcut"]["spec"].to_string())
        .unwrap();
    let alerts = include_str!("../../deploy/alerts.yml").matches("- alert:").count();
    assert!(
        output_of(&machine, "promtool", &["check", "rules", "rules.json"])
            .await
            .contains(&format!("{alerts} rules found"))
    );
}
