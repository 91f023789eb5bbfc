-- `history` is how long deletions are remembered one by one. It is null while that is for ever.
ALTER TABLE offcut.environments
    ADD history text,
    ADD history_export text NOT NULL DEFAULT 'optional' CHECK (history_export IN ('optional', 'required')),
    -- Every audit entry before this time is in an export.
    ADD history_exported_until timestamptz,
    ADD next_fold_at timestamptz;

CREATE INDEX deletions_by_end ON offcut.deletions (environment_id, ended_at, id)
    WHERE state IN ('done', 'discarded') AND started_at IS NOT NULL;

-- One entry has the totals of a day's folded entries of one event and cause.
CREATE UNIQUE INDEX folded_days ON offcut.audit (environment_id, (detail ->> 'day'), (detail ->> 'event'), (detail ->> 'cause'))
    WHERE event = 'HISTORY_FOLDED';

-- How old the files of folded deletions were when they went, in whole days. A class's minimum duration is whole days
-- too, so this gives the exact charge for early deletion under any class.
CREATE TABLE offcut.folded_ages (
    environment_id bigint NOT NULL,
    days integer NOT NULL,
    bytes numeric NOT NULL,
    -- The sum of each deletion's bytes times its exact age.
    byte_seconds numeric NOT NULL,
    PRIMARY KEY (environment_id, days)
);

-- The runs of which any deletion is folded, with how many of those had left the trash for good.
CREATE TABLE offcut.folded_runs (
    run_id uuid PRIMARY KEY,
    lost bigint NOT NULL,
    lost_with_record bigint NOT NULL
);

-- How old a deletion's files were: a backup as its record says, a table as its creation, and anything else as its cutoff.
CREATE FUNCTION offcut.seconds_old(started_at timestamptz, record jsonb, cutoff timestamptz) RETURNS numeric
    LANGUAGE sql STABLE AS $$
    SELECT extract(epoch FROM started_at - coalesce(
        (record ->> 'taken_at')::timestamptz, (record ->> 'created_at')::timestamptz, cutoff))
$$;

-- The entry by which an adoption tells the catalog's age. It leaves out the events that a copy's schedulers may write.
CREATE VIEW offcut.last_audit_entry AS
    SELECT id, at FROM offcut.audit WHERE event NOT IN ('RUN_ENDED', 'RUN_CANCELLED', 'HISTORY_FOLDED')
    ORDER BY id DESC LIMIT 1;
