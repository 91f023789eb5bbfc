ALTER TABLE offcut.runs DROP CONSTRAINT runs_trigger_check;
ALTER TABLE offcut.runs
    ADD CONSTRAINT runs_trigger_check CHECK (trigger IN ('schedule', 'manual', 'queue')),
    ADD COLUMN key text,
    -- A request's run has no job until the runs before it have ended.
    ADD COLUMN awaits_turn boolean NOT NULL DEFAULT false;
CREATE INDEX ON offcut.runs (environment_id, number) WHERE awaits_turn AND state = 'queued';

-- The outbox. A row is written in the transaction that causes its event.
CREATE TABLE offcut.events (
    number bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    id uuid NOT NULL UNIQUE,
    at timestamptz NOT NULL DEFAULT clock_timestamp(),
    type text NOT NULL,
    run_id uuid,
    data jsonb NOT NULL,
    -- When it was last added to the stream in Redis.
    published_at timestamptz
);
CREATE INDEX ON offcut.events (number) WHERE published_at IS NULL;
CREATE INDEX ON offcut.events (published_at);
CREATE INDEX ON offcut.events (at) WHERE type = 'request.refused';
CREATE INDEX ON offcut.events (run_id);

CREATE TABLE offcut.webhooks (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name text COLLATE "C" NOT NULL UNIQUE,
    -- The names of variables. Neither the URL nor the secret is stored.
    url_env text NOT NULL,
    secret_env text,
    format text NOT NULL CHECK (format IN ('json', 'slack')),
    -- Empty for every type.
    events text[] NOT NULL,
    environment_id bigint REFERENCES offcut.environments ON DELETE CASCADE,
    created_at timestamptz NOT NULL DEFAULT now(),
    last_success_at timestamptz,
    failing_since timestamptz,
    last_error text,
    given_up bigint NOT NULL DEFAULT 0
);

-- An event that a webhook has yet to receive.
CREATE TABLE offcut.webhook_deliveries (
    webhook_id bigint NOT NULL REFERENCES offcut.webhooks ON DELETE CASCADE,
    event_number bigint NOT NULL REFERENCES offcut.events ON DELETE CASCADE,
    due_at timestamptz NOT NULL DEFAULT now(),
    attempts integer NOT NULL DEFAULT 0,
    first_tried_at timestamptz,
    PRIMARY KEY (event_number, webhook_id)
);
CREATE INDEX ON offcut.webhook_deliveries (webhook_id, due_at);

-- The sites whose backups had stopped at an environment's last scan, so that each stop is announced once.
CREATE TABLE offcut.stopped_sites (
    environment_id bigint PRIMARY KEY REFERENCES offcut.environments ON DELETE CASCADE,
    sites bigint[] NOT NULL
);
