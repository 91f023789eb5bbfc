-- An environment's latest search for files that nothing refers to.
CREATE TABLE offcut.searches (
    environment_id bigint PRIMARY KEY REFERENCES offcut.sources ON DELETE CASCADE,
    -- It counts only while the source and the root are still these.
    set_at timestamptz NOT NULL,
    root text NOT NULL,
    -- When it began to read what refers to files.
    searched_at timestamptz NOT NULL DEFAULT '-infinity',
    -- Why nothing may be deleted on its word.
    doubt text,
    has_failed boolean NOT NULL DEFAULT false,
    census jsonb NOT NULL DEFAULT '{}',
    precedent jsonb,
    -- The version of each Iceberg table that it read.
    table_versions text[] NOT NULL DEFAULT '{}'
);

-- The files that every search since `unused_since` has found unused.
CREATE TABLE offcut.unused_files (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    environment_id bigint NOT NULL REFERENCES offcut.searches ON DELETE CASCADE,
    key text COLLATE "C" NOT NULL,
    bytes bigint NOT NULL,
    modified timestamptz NOT NULL,
    -- The row of the census that counts it.
    folder text NOT NULL,
    -- The Iceberg table in whose directories it lies.
    table_name text,
    unused_since timestamptz NOT NULL,
    grace_ends_at timestamptz NOT NULL,
    -- When it, and every file of its family, is old enough.
    old_at timestamptz NOT NULL,
    -- What keeps it for now, such as a hold.
    waits_for text,
    UNIQUE (environment_id, key)
);

-- For an entry that a search put there: the latest search that looked for it again, and the use which that found.
ALTER TABLE offcut.trash ADD searched_at timestamptz, ADD used_by text;
