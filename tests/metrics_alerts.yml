# Each alert fires when it should and not before, for `promtool test rules`.
rule_files: [../deploy/alerts.yml]
evaluation_interval: 5m
tests:
  - interval: 5m
    input_series:
      - { series: 'offcut_catalog_up{instance="a"}', values: "1x100 0x20" }
      - { series: 'offcut_run_due_timestamp_seconds{environment="late", instance="a"}', values: "0x100" }
      - { series: 'offcut_run_due_timestamp_seconds{environment="late", instance="b"}', values: "0x100" }
      - { series: 'offcut_run_due_timestamp_seconds{environment="well", instance="a"}', values: "86400x100" }
      - { series: 'offcut_runs_held{environment="cluster", exported_environment="held"}', values: "0x20 1x80" }
      - { series: 'offcut_runs_held{environment="well"}', values: "0x100" }
      - { series: 'offcut_deletions_failed{environment="denied"}', values: "0x20 3x80" }
      - { series: 'offcut_deletions_failed{environment="well"}', values: "1x5 0x95" }
      - { series: 'offcut_sites_stopped{environment="quiet"}', values: "0x20 2x80" }
      - { series: 'offcut_sites_stopped{environment="well"}', values: "0x100" }
      - { series: 'offcut_backups_missing{environment="lost"}', values: "0x20 2x80" }
      - { series: 'offcut_backups_missing{environment="well"}', values: "0x100" }
      - { series: 'offcut_backups_suspect{environment="shrunk"}', values: "0x20 1x80" }
      - { series: 'offcut_processes_alive{role="pod", exported_role="worker"}', values: "2x20 0x80" }
      - { series: 'offcut_processes_alive{role="pod", exported_role="scheduler"}', values: "1x100" }
    promql_expr_test:
      - { expr: 'ALERTS{alertstate="firing"}', eval_time: 90m, exp_samples: [] }
      - expr: 'count by (alertname, environment, role) (ALERTS{alertstate="firing"})'
        eval_time: 7h
        exp_samples:
          - { labels: '{alertname="OffcutRunMissed", environment="late"}', value: 1 }
          - { labels: '{alertname="OffcutRunHeld", environment="held"}', value: 1 }
          - { labels: '{alertname="OffcutDeletionFailing", environment="denied"}', value: 1 }
          - { labels: '{alertname="OffcutBackupsStopped", environment="quiet"}', value: 1 }
          - { labels: '{alertname="OffcutBackupsMissing", environment="lost"}', value: 1 }
          - { labels: '{alertname="OffcutBackupsSuspect", environment="shrunk"}', value: 1 }
          - { labels: '{alertname="OffcutProcessMissing", role="worker"}', value: 1 }
      - expr: 'count by (alertname) (ALERTS{alertstate="firing"})'
        eval_time: 9h30m
        exp_samples: [{ labels: '{alertname="OffcutUnmonitored"}', value: 1 }]
