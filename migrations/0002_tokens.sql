CREATE TABLE offcut.tokens (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name text COLLATE "C" NOT NULL,
    -- SHA-256 of the token, which is stored nowhere.
    hash bytea NOT NULL UNIQUE,
    role text NOT NULL CHECK (role IN ('viewer', 'writer', 'admin')),
    -- Null for the whole instance. A token ends with its environment, so one that reuses the name inherits none.
    environment_id bigint REFERENCES offcut.environments ON DELETE CASCADE,
    created_at timestamptz NOT NULL DEFAULT now(),
    last_used_at timestamptz,
    revoked_at timestamptz
);
CREATE UNIQUE INDEX ON offcut.tokens (name) WHERE revoked_at IS NULL;

-- Last recorded by a token that is not an admin of the instance, so it is not proof of who owns the file.
ALTER TABLE offcut.backups ADD COLUMN confined boolean NOT NULL DEFAULT false;
CREATE INDEX ON offcut.backups (environment_id) WHERE confined;
CREATE INDEX uses_of_roots ON offcut.uses (reading) WHERE kind = 'root';
