CREATE TABLE runs (
    n INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    workflow TEXT NOT NULL,
    status TEXT NOT NULL,
    started INTEGER NOT NULL,
    ended INTEGER,
    owner TEXT,
    cancel INTEGER NOT NULL DEFAULT 0,
    request TEXT,
    session TEXT,
    -- The first run of those that rerun each other.
    origin INTEGER,
    -- The last `end` event.
    report TEXT
);
CREATE UNIQUE INDEX runs_by_request ON runs (request) WHERE request IS NOT NULL;
CREATE INDEX runs_by_session ON runs (session, n) WHERE session IS NOT NULL;
CREATE INDEX runs_by_origin ON runs (origin) WHERE origin IS NOT NULL;
CREATE INDEX runs_by_end ON runs (ended);

CREATE TABLE records (
    -- The run's number in the high 32 bits, and the record's in the low.
    position INTEGER PRIMARY KEY,
    kind INTEGER NOT NULL,
    effect TEXT,
    line INTEGER,
    hash INTEGER,
    request TEXT,
    body TEXT,
    extra TEXT,
    calls INTEGER,
    at INTEGER,
    active INTEGER,
    took INTEGER,
    checksum INTEGER NOT NULL
);

CREATE TABLE blobs (hash TEXT NOT NULL UNIQUE, content TEXT NOT NULL);
CREATE TABLE blob_uses (run INTEGER NOT NULL, hash TEXT NOT NULL, PRIMARY KEY (run, hash)) WITHOUT ROWID;
CREATE INDEX blob_uses_by_hash ON blob_uses (hash);

CREATE TABLE waits (
    id TEXT PRIMARY KEY,
    run INTEGER NOT NULL,
    site TEXT NOT NULL,
    question TEXT NOT NULL,
    answer TEXT
);
CREATE INDEX waits_by_run ON waits (run, site);

-- A row tells the run's owner to look for a cancellation or an answer.
CREATE TABLE mail (run INTEGER PRIMARY KEY);
