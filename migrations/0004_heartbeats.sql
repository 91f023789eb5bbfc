-- One row for each running scheduler and worker.
CREATE TABLE offcut.heartbeats (
    id uuid PRIMARY KEY,
    role text NOT NULL CHECK (role IN ('scheduler', 'worker')),
    alive_until timestamptz NOT NULL
);

-- Every scrape of the metrics asks for each environment's last success, and each site's newest backup.
CREATE INDEX ON offcut.runs (environment_id, number) WHERE state = 'succeeded' AND sites = '{}';
DROP INDEX offcut.backups_site_id_idx;
CREATE INDEX ON offcut.backups (site_id, taken_at);

-- Bytes deleted under the root on the scan's day, before it. The rest of that day's came after the scan.
ALTER TABLE offcut.scans ADD COLUMN bytes_deleted_earlier bigint NOT NULL DEFAULT 0;
