-- The tables that a source's Iceberg catalogs have, and those that were seen to leave them.
CREATE TABLE offcut.iceberg_tables (
    environment_id bigint NOT NULL REFERENCES offcut.sources ON DELETE CASCADE,
    uuid text NOT NULL,
    name text NOT NULL,
    catalog text NOT NULL,
    namespace text NOT NULL,
    directories text[] NOT NULL,
    last_updated_ms bigint NOT NULL,
    left_at timestamptz,
    PRIMARY KEY (environment_id, uuid)
);

-- Why nothing without a record may be deleted in a source's buckets.
ALTER TABLE offcut.sources
    -- What the last sync could not read.
    ADD doubts text[] NOT NULL DEFAULT '{}',
    -- What any sync found, until a person sets the source again.
    ADD lasting_doubts text[] NOT NULL DEFAULT '{}';
