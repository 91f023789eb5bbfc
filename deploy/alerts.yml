# Prometheus alert rules for Offcut. docs/monitoring.md explains the metrics.
# Every process gives the same figures from the catalog, so each rule takes one of them.
# Where a scrape configuration sets `role` or `environment` too, Prometheus renames Offcut's label to `exported_…`.
groups:
  - name: offcut
    rules:
      - alert: OffcutRunMissed
        # Raise the six hours if your runs take longer.
        expr: >-
          time() - max by (environment) (
            label_replace(offcut_run_due_timestamp_seconds, "environment", "$1", "exported_environment", "(.+)")
          ) > 6 * 3600
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "No cleanup of {{ $labels.environment }} has succeeded since one was due"
          description: "Run `offcut doctor` and `offcut runs list {{ $labels.environment }}`."

      - alert: OffcutRunHeld
        expr: >-
          max by (environment) (
            label_replace(offcut_runs_held, "environment", "$1", "exported_environment", "(.+)")
          ) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "The brake holds a run of {{ $labels.environment }}"
          description: "Read `offcut plan {{ $labels.environment }}`, then approve or cancel the run."

      - alert: OffcutDeletionFailing
        expr: >-
          max by (environment) (
            label_replace(offcut_deletions_failed, "environment", "$1", "exported_environment", "(.+)")
          ) > 0
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: "Deletions in {{ $labels.environment }} are failing"
          description: "Find the run with `offcut runs list {{ $labels.environment }}`. `offcut runs show` gives the cause."

      - alert: OffcutBackupsStopped
        expr: >-
          max by (environment) (
            label_replace(offcut_sites_stopped, "environment", "$1", "exported_environment", "(.+)")
          ) > 0
        for: 1h
        labels: { severity: critical }
        annotations:
          summary: "A site of {{ $labels.environment }} has stopped getting backups"
          description: "`offcut report {{ $labels.environment }}` names it. Its old backups go on expiring."

      - alert: OffcutBackupsMissing
        expr: >-
          max by (environment) (
            label_replace(offcut_backups_missing, "environment", "$1", "exported_environment", "(.+)")
          ) > 0
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: "Backups that {{ $labels.environment }} keeps are missing from storage"
          description: "`offcut report {{ $labels.environment }}` names the run whose warnings list their sites."

      - alert: OffcutBackupsSuspect
        expr: >-
          max by (environment) (
            label_replace(offcut_backups_suspect, "environment", "$1", "exported_environment", "(.+)")
          ) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "Backups that {{ $labels.environment }} keeps look broken"
          description: "`offcut report {{ $labels.environment }}` names the run whose warnings list their sites."

      - alert: OffcutProcessMissing
        expr: >-
          max by (role) (
            label_replace(offcut_processes_alive, "role", "$1", "exported_role", "(.+)")
          ) == 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "No Offcut {{ $labels.role }} is running"
          description: "Start `offcut {{ $labels.role }}`."

      # Without this, every rule above would be silent when it matters most.
      - alert: OffcutUnmonitored
        expr: absent(offcut_catalog_up == 1)
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "No Offcut process is scraped that can read the catalog"
          description: "Check the scrape targets, then run `offcut doctor`."
