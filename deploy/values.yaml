# docs/kubernetes.md shows these in use. No value here is a secret: each names a Secret that you have made.

image:
  # Required. Build the repository's Dockerfile, and push it to your own registry.
  repository: ""
  # The chart's appVersion by default.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# The Secrets, and the keys in them, that hold the URLs of Postgres and Redis.
database: { secret: offcut, key: database-url }
redis: { secret: offcut, key: redis-url }

# This installation's name in owner files. Give staging another.
installation: ""
lease: 60s
logFormat: json

# For the scheduler, the workers and the server: storage keys, sources' URLs, and webhooks' URLs and secrets.
env: []
envFrom: []
# For every pod, such as a local root or a certificate authority.
volumes: []
volumeMounts: []

# The identity of the workers and the server, which are all that reach storage.
serviceAccount:
  create: true
  # The release's full name by default.
  name: ""
  annotations: {}
  # Put on the pods that use the account. Azure's workload identity needs one.
  podLabels: {}

podAnnotations: {}
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  seccompProfile: { type: RuntimeDefault }
nodeSelector: {}
tolerations: []

migration:
  resources:
    requests: { cpu: 50m, memory: 64Mi }

scheduler:
  replicas: 2
  resources:
    requests: { cpu: 50m, memory: 64Mi }

worker:
  # Not used while autoscaling is on.
  replicas: 2
  concurrency: 4
  resources:
    requests: { cpu: 250m, memory: 256Mi }
  # It needs an adapter that serves offcut_queue_depth and offcut_jobs_running as external metrics.
  autoscaling:
    enabled: false
    minReplicas: 1
    maxReplicas: 8
    waitingJobsPerWorker: 16

server:
  replicas: 2
  requestTimeoutSeconds: 60
  resources:
    requests: { cpu: 100m, memory: 256Mi }
  service: { type: ClusterIP, port: 8080 }
  # The server speaks plain HTTP, so the Ingress adds TLS, with the certificate in tlsSecret.
  ingress:
    enabled: false
    className: ""
    host: ""
    tlsSecret: ""
    annotations: {}

# A PodMonitor, and alerts.yml as a PrometheusRule. Both need the Prometheus Operator.
monitoring:
  enabled: false
  # By which your Prometheus selects them.
  labels: {}
