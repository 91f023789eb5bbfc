CREATE TABLE offcut.sources (
    environment_id bigint PRIMARY KEY REFERENCES offcut.environments ON DELETE CASCADE,
    -- The source file, parsed. It names the variable that holds the URL, never the URL.
    definition jsonb NOT NULL,
    set_at timestamptz NOT NULL DEFAULT now(),
    -- When the reading that is mirrored began, and the root that its locations were joined to.
    read_at timestamptz NOT NULL DEFAULT '-infinity',
    root text NOT NULL DEFAULT '',
    -- Every bucket that it has pointed into since it was set.
    spaces text[] NOT NULL DEFAULT '{}',
    problem_count bigint NOT NULL DEFAULT 0,
    problems text[] NOT NULL DEFAULT '{}'
);

-- What a source only protects. Each row owns its readings in `uses`.
CREATE TABLE offcut.source_locations (
    id bigint PRIMARY KEY DEFAULT nextval('offcut.owner_ids'),
    environment_id bigint NOT NULL REFERENCES offcut.sources ON DELETE CASCADE,
    kind text NOT NULL CHECK (kind IN ('listing', 'reference', 'row')),
    location text COLLATE "C" NOT NULL,
    note text NOT NULL
);
CREATE INDEX ON offcut.source_locations (environment_id, kind);
CREATE TRIGGER release_uses AFTER DELETE ON offcut.source_locations
    REFERENCING OLD TABLE AS removed FOR EACH STATEMENT EXECUTE FUNCTION offcut.release_uses();

-- Its policy is whatever the source says.
ALTER TABLE offcut.sites ADD from_source boolean NOT NULL DEFAULT false;

-- Its record was a mirror, and the source has given up the original.
ALTER TABLE offcut.deletions ADD released boolean NOT NULL DEFAULT false;
