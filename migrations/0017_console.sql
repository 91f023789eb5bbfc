-- A browser that has signed in with a token. `hash` is the SHA-256 of its cookie, which is stored nowhere.
CREATE TABLE offcut.sessions (
    hash bytea PRIMARY KEY,
    token_id bigint NOT NULL REFERENCES offcut.tokens ON DELETE CASCADE,
    ends_at timestamptz NOT NULL
);
CREATE INDEX ON offcut.sessions (token_id, ends_at);

-- The items of the plan that a session was last shown for one question. Saying yes allows these and no others.
CREATE TABLE offcut.shown_plans (
    session bytea NOT NULL REFERENCES offcut.sessions ON DELETE CASCADE,
    question text NOT NULL,
    digest text NOT NULL,
    items text[] NOT NULL,
    bytes bigint NOT NULL,
    PRIMARY KEY (session, question)
);

-- A site's page also shows the backups that have gone.
CREATE INDEX deletions_of_sites ON offcut.deletions (environment_id, name, id)
    WHERE state = 'done' AND cause IN ('expired_backup', 'erased_backup');
