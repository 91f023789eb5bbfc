-- The re-check looks for a backup's dependants only in an environment where any backup has links.
CREATE INDEX backups_with_links ON offcut.backups (environment_id, taken_at) WHERE links IS NOT NULL;
