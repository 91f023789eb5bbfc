-- A year of nightly runs for 100 environments, each with 10 sites of 23 backups. It writes rows only.
SET search_path = offcut;
INSERT INTO environments (uid, name, root, options, timezone, mode, undo, storage_class)
SELECT gen_random_uuid(), 'env-' || n, 's3://year/' || n || '/', '{}', 'UTC', 'enforce', '7d', 'standard'
FROM generate_series(1, 100) n;

CREATE TEMPORARY TABLE nights AS
SELECT e.id, e.name, ago, gen_random_uuid() AS run, current_date - ago + time '00:00' AS at
FROM environments e, generate_series(364, 0, -1) ago ORDER BY ago DESC;

INSERT INTO runs (id, environment_id, trigger, slot, as_of, state, principal, plan, files_deleted, bytes_deleted,
    started_at, ended_at)
SELECT run, id, 'schedule', at, at, 'succeeded', 'scheduler',
    '{"kept_by": {"keep_within": {"count": 110, "bytes": 110000000000}}}', 10, 9e9, at, at
FROM nights;
INSERT INTO daily_totals SELECT id, name, at::date, 'expired_backup', 10, 9e9, 0 FROM nights;
INSERT INTO daily_totals SELECT id, name, at::date, 'dropped_table', 40, 1e8 * (1 + ago % 7), 0 FROM nights;
INSERT INTO scans
SELECT id, at, run, 230, 600e9 - ago * 1e9, 0, 0, 0, 0, true, 9e9 + 1e8 * (1 + ago % 7) FROM nights;

INSERT INTO sites (environment_id, name, policy)
SELECT id, 'site-' || n, 'express' FROM environments, generate_series(1, 10) n;
INSERT INTO backups (environment_id, site_id, location, taken_at, status, bytes)
SELECT e.id, s.id, e.root || s.name || '/' || ago, now() - make_interval(days => ago), 'done', 1e9
FROM sites s JOIN environments e ON e.id = s.environment_id,
    (SELECT generate_series(0, 10) UNION SELECT generate_series(30, 360, 30)) days (ago);
ANALYZE;
