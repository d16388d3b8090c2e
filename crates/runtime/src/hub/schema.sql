CREATE TABLE events (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    run TEXT NOT NULL,
    kind INTEGER NOT NULL,
    at INTEGER NOT NULL,
    json TEXT NOT NULL
);
CREATE INDEX events_by_run ON events (run);
-- The kinds are `Kind`'s in spool.rs: starts, and what is fleeting.
CREATE INDEX starts_by_age ON events (at) WHERE kind = 1;
CREATE INDEX fleeting_by_age ON events (at) WHERE kind = 4;

CREATE TABLE chats (session TEXT PRIMARY KEY, title TEXT NOT NULL, updated INTEGER NOT NULL);
CREATE INDEX chats_by_age ON chats (updated);
CREATE TABLE plans (run TEXT PRIMARY KEY, json TEXT NOT NULL);
CREATE TABLE uploads (folder TEXT PRIMARY KEY, run TEXT NOT NULL) WITHOUT ROWID;
