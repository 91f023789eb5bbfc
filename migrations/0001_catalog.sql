-- One sequence numbers everything that can own a row of `uses`.
CREATE SEQUENCE offcut.owner_ids;
CREATE SEQUENCE offcut.policy_revisions;

CREATE TABLE offcut.environments (
    id bigint PRIMARY KEY DEFAULT nextval('offcut.owner_ids'),
    -- The namespace of its run ids. It differs when a forgotten name is used again.
    uid uuid NOT NULL,
    name text COLLATE "C" NOT NULL UNIQUE,
    root text NOT NULL CHECK (root LIKE '%/'),
    options jsonb NOT NULL,
    schedule text,
    timezone text NOT NULL,
    next_slot timestamptz,
    mode text NOT NULL CHECK (mode IN ('report', 'enforce', 'paused')),
    brake smallint CHECK (brake BETWEEN 0 AND 100),
    undo text NOT NULL,
    delete_rate integer CHECK (delete_rate > 0),
    price_per_gb_month double precision CHECK (price_per_gb_month >= 0),
    storage_class text NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    deleted_at timestamptz,
    restorable_until timestamptz,
    CHECK ((deleted_at IS NULL) = (restorable_until IS NULL))
);
CREATE INDEX ON offcut.environments (next_slot);

CREATE TABLE offcut.policies (
    name text COLLATE "C" PRIMARY KEY,
    rules jsonb NOT NULL,
    revision bigint NOT NULL DEFAULT nextval('offcut.policy_revisions')
);
INSERT INTO offcut.policies (name, rules) VALUES
    ('express', '{"keep_within": "10d", "keep_monthly": "unlimited", "pick": "first", "max_age": "1y"}'),
    ('pro', '{"keep_within": "60d", "keep_monthly": "unlimited", "pick": "first", "max_age": "1y"}');

CREATE TABLE offcut.sites (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    environment_id bigint NOT NULL REFERENCES offcut.environments ON DELETE CASCADE,
    name text COLLATE "C" NOT NULL,
    -- Not a foreign key: a source may name a policy that does not exist. That site keeps everything.
    policy text COLLATE "C",
    -- Rises with every change that could turn a verdict to delete into one to keep.
    revision bigint NOT NULL DEFAULT 0,
    UNIQUE (environment_id, name)
);

CREATE TABLE offcut.backups (
    id bigint PRIMARY KEY DEFAULT nextval('offcut.owner_ids'),
    environment_id bigint NOT NULL,
    site_id bigint NOT NULL REFERENCES offcut.sites,
    location text COLLATE "C" NOT NULL,
    taken_at timestamptz NOT NULL,
    status text NOT NULL,
    bytes bigint CHECK (bytes >= 0),
    -- Empty for a record of Offcut's own. Otherwise it names the source's row that this one mirrors.
    origin text COLLATE "C" NOT NULL DEFAULT '',
    -- How a mirrored row read.
    fingerprint text,
    UNIQUE (environment_id, location, origin)
);
CREATE INDEX ON offcut.backups (site_id);

CREATE TABLE offcut.tables (
    id bigint PRIMARY KEY DEFAULT nextval('offcut.owner_ids'),
    environment_id bigint NOT NULL REFERENCES offcut.environments,
    name text COLLATE "C" NOT NULL,
    location text COLLATE "C" NOT NULL,
    managed boolean NOT NULL,
    state text NOT NULL CHECK (state IN ('claimed', 'live', 'dropped', 'abandoned')),
    ttl text,
    purge_after timestamptz,
    dropped_at timestamptz,
    dropped_with_environment boolean NOT NULL DEFAULT false,
    created_at timestamptz NOT NULL DEFAULT now(),
    CHECK ((state = 'live') = (purge_after IS NULL)),
    CHECK (NOT managed OR location ~ '/managed/.*-[0-9a-f]{32}$')
);
CREATE UNIQUE INDEX ON offcut.tables (environment_id, name) WHERE state IN ('claimed', 'live');
CREATE INDEX ON offcut.tables (environment_id, name, id);
CREATE INDEX ON offcut.tables (environment_id, id) WHERE purge_after IS NOT NULL;

CREATE TABLE offcut.holds (
    id bigint PRIMARY KEY DEFAULT nextval('offcut.owner_ids'),
    environment_id bigint NOT NULL REFERENCES offcut.environments,
    location text COLLATE "C" NOT NULL,
    reason text NOT NULL,
    principal text NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    UNIQUE (environment_id, location)
);

-- Every reading of everything that keeps a location. This is the index that a check probes.
CREATE TABLE offcut.uses (
    reading text COLLATE "C" NOT NULL,
    owner bigint NOT NULL,
    environment_id bigint NOT NULL,
    kind text NOT NULL CHECK (kind IN ('backup', 'table', 'hold', 'root', 'area', 'listing', 'reference', 'row')),
    -- Reached through a symbolic link, so it is resolved again at the start of each run or call.
    linked boolean NOT NULL,
    location text NOT NULL,
    note text
);
CREATE INDEX uses_by_reading ON offcut.uses (reading);
CREATE INDEX uses_by_owner ON offcut.uses (owner);
CREATE INDEX uses_of_holds ON offcut.uses (reading) WHERE kind = 'hold';
CREATE INDEX uses_of_sources ON offcut.uses (environment_id) WHERE kind IN ('listing', 'reference', 'row');

CREATE FUNCTION offcut.release_uses() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM offcut.uses WHERE owner = ANY (ARRAY(SELECT id FROM removed));
    RETURN NULL;
END $$;
CREATE TRIGGER release_uses AFTER DELETE ON offcut.backups
    REFERENCING OLD TABLE AS removed FOR EACH STATEMENT EXECUTE FUNCTION offcut.release_uses();
CREATE TRIGGER release_uses AFTER DELETE ON offcut.tables
    REFERENCING OLD TABLE AS removed FOR EACH STATEMENT EXECUTE FUNCTION offcut.release_uses();
CREATE TRIGGER release_uses AFTER DELETE ON offcut.holds
    REFERENCING OLD TABLE AS removed FOR EACH STATEMENT EXECUTE FUNCTION offcut.release_uses();
CREATE TRIGGER release_uses AFTER DELETE ON offcut.environments
    REFERENCING OLD TABLE AS removed FOR EACH STATEMENT EXECUTE FUNCTION offcut.release_uses();

CREATE TABLE offcut.runs (
    id uuid PRIMARY KEY,
    number bigint GENERATED ALWAYS AS IDENTITY UNIQUE,
    environment_id bigint NOT NULL REFERENCES offcut.environments ON DELETE CASCADE,
    trigger text NOT NULL CHECK (trigger IN ('schedule', 'manual')),
    slot timestamptz CHECK ((slot IS NOT NULL) = (trigger = 'schedule')),
    as_of timestamptz NOT NULL,
    state text NOT NULL DEFAULT 'queued'
        CHECK (state IN ('queued', 'running', 'held', 'succeeded', 'partial', 'failed', 'cancelled')),
    principal text NOT NULL,
    sites text[] NOT NULL DEFAULT '{}',
    -- Whether its request lifted the brake, and whether anything has by now.
    requested_approval boolean NOT NULL DEFAULT false,
    approved boolean NOT NULL DEFAULT false,
    -- Rises when the run is approved or retried, and so plans again.
    round integer NOT NULL DEFAULT 0,
    -- It only planned and scanned, because of the environment's mode.
    report_only boolean NOT NULL DEFAULT false,
    held_because text,
    plan jsonb,
    records_deleted bigint NOT NULL DEFAULT 0,
    files_deleted bigint NOT NULL DEFAULT 0,
    bytes_deleted bigint NOT NULL DEFAULT 0,
    not_freed_because text,
    warning_count bigint NOT NULL DEFAULT 0,
    warnings text[] NOT NULL DEFAULT '{}',
    failure_count bigint NOT NULL DEFAULT 0,
    failures text[] NOT NULL DEFAULT '{}',
    created_at timestamptz NOT NULL DEFAULT now(),
    started_at timestamptz,
    ended_at timestamptz
);
CREATE INDEX ON offcut.runs (environment_id, number);
CREATE INDEX ON offcut.runs (environment_id) WHERE state IN ('queued', 'running', 'held');

-- A run's jobs are removed when it ends, and a call's job when the call does.
CREATE TABLE offcut.jobs (
    id uuid PRIMARY KEY,
    environment_id bigint NOT NULL REFERENCES offcut.environments ON DELETE CASCADE,
    run_id uuid REFERENCES offcut.runs ON DELETE CASCADE,
    -- The version of the message, and of `work`.
    version integer NOT NULL,
    work jsonb NOT NULL,
    lane text NOT NULL CHECK (lane IN ('manual', 'scheduled')),
    -- Its place in its lane.
    turn timestamptz NOT NULL,
    -- When a message is next owed for it: at once, after a backoff, or once one is overdue.
    send_at timestamptz NOT NULL,
    deliveries integer NOT NULL DEFAULT 0,
    -- Nobody may take it before this: the end of its lease, or of its backoff.
    free_at timestamptz NOT NULL DEFAULT '-infinity',
    lease uuid,
    attempts integer NOT NULL DEFAULT 0,
    error text,
    -- A call's tally, from which whoever finishes it writes its audit event.
    deleted bigint NOT NULL DEFAULT 0,
    kept bigint NOT NULL DEFAULT 0,
    files_deleted bigint NOT NULL DEFAULT 0,
    bytes_deleted bigint NOT NULL DEFAULT 0,
    locations text[] NOT NULL DEFAULT '{}',
    created_at timestamptz NOT NULL DEFAULT now(),
    ended_at timestamptz
);
CREATE INDEX ON offcut.jobs (lane, turn) WHERE ended_at IS NULL;
CREATE INDEX ON offcut.jobs (run_id, ended_at);
CREATE INDEX ON offcut.jobs (environment_id) WHERE ended_at IS NULL;

-- It has no foreign keys: a deletion outlives its record, its job and its environment.
CREATE TABLE offcut.deletions (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    environment_id bigint NOT NULL,
    run_id uuid,
    job_id uuid NOT NULL,
    state text NOT NULL DEFAULT 'nominated' CHECK (state IN ('nominated', 'started', 'done', 'failed', 'discarded')),
    cause text NOT NULL,
    reason text NOT NULL,
    -- Exact. A directory ends in a slash.
    location text COLLATE "C" NOT NULL,
    -- The site or the table.
    name text,
    record_id bigint,
    site_revision bigint,
    policy_revision bigint,
    -- A copy of the record, from the moment that it is removed.
    record jsonb,
    takes_files boolean NOT NULL,
    -- No file written after this is deleted.
    cutoff timestamptz,
    -- What was measured and has not been counted yet.
    files bigint,
    bytes bigint,
    files_deleted bigint NOT NULL DEFAULT 0,
    bytes_deleted bigint NOT NULL DEFAULT 0,
    -- Why it was discarded or failed, or left the files.
    note text,
    started_at timestamptz,
    ended_at timestamptz
);
CREATE INDEX ON offcut.deletions (job_id, id) WHERE state IN ('nominated', 'started');
CREATE INDEX ON offcut.deletions (environment_id) WHERE state = 'failed';
CREATE INDEX ON offcut.deletions (ended_at) WHERE state = 'discarded' AND started_at IS NULL;
CREATE INDEX ON offcut.deletions (location) WHERE started_at IS NOT NULL;
CREATE INDEX ON offcut.deletions (environment_id, name) WHERE cause = 'dropped_table';

-- The readings of started deletions. Each stands until an hour after its deletion ends.
CREATE TABLE offcut.fences (
    reading text COLLATE "C" NOT NULL,
    deletion_id bigint NOT NULL,
    PRIMARY KEY (reading, deletion_id)
);

CREATE TABLE offcut.audit (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    at timestamptz NOT NULL DEFAULT now(),
    event text COLLATE "C" NOT NULL,
    environment_id bigint,
    environment text COLLATE "C",
    principal text NOT NULL,
    detail jsonb NOT NULL
);
CREATE INDEX ON offcut.audit (environment, id);
CREATE INDEX ON offcut.audit (event, id) WHERE event <> 'LOCATION_DELETED';

-- The audit log's deletions, added up in the transactions that write them.
CREATE TABLE offcut.daily_totals (
    environment_id bigint NOT NULL,
    environment text COLLATE "C" NOT NULL,
    day date NOT NULL,
    cause text NOT NULL,
    files bigint NOT NULL,
    bytes bigint NOT NULL,
    -- The part of `bytes` that versioning, soft delete or object lock still held.
    bytes_not_freed bigint NOT NULL,
    PRIMARY KEY (environment_id, day, cause)
);

CREATE TABLE offcut.scans (
    environment_id bigint NOT NULL REFERENCES offcut.environments ON DELETE CASCADE,
    at timestamptz NOT NULL DEFAULT clock_timestamp(),
    run_id uuid NOT NULL,
    files bigint NOT NULL,
    bytes bigint NOT NULL,
    unrecorded_files bigint NOT NULL,
    unrecorded_bytes bigint NOT NULL,
    orphaned_directories bigint NOT NULL,
    orphaned_bytes bigint NOT NULL,
    -- False if part of the root could not be read.
    complete boolean NOT NULL,
    PRIMARY KEY (environment_id, at)
);
CREATE INDEX ON offcut.scans (run_id);

-- Where a time-limited deleting call stopped.
CREATE TABLE offcut.positions (
    environment_id bigint NOT NULL REFERENCES offcut.environments ON DELETE CASCADE,
    search text NOT NULL,
    after text NOT NULL,
    PRIMARY KEY (environment_id, search)
);

-- When the pool may next send a delete request to an environment that has a rate limit.
CREATE TABLE offcut.delete_turns (
    environment_id bigint PRIMARY KEY REFERENCES offcut.environments ON DELETE CASCADE,
    next_at timestamptz NOT NULL
);
