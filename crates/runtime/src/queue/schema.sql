CREATE TABLE watches (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    workflow TEXT NOT NULL,
    event TEXT NOT NULL,
    settings TEXT NOT NULL,
    filters TEXT NOT NULL,
    -- Up to when a timer's slots are dealt with, or when a folder was first looked at.
    since INTEGER,
    -- The time that a timer last gave its handler.
    slot INTEGER,
    -- When it last started a run, and what it has spent on that day.
    last INTEGER,
    day TEXT,
    fired INTEGER NOT NULL DEFAULT 0,
    tokens INTEGER NOT NULL DEFAULT 0,
    -- Its firings that have not begun.
    queued INTEGER NOT NULL DEFAULT 0
);

-- One event for one watch, from its arrival until its run has ended.
CREATE TABLE firings (
    n INTEGER PRIMARY KEY AUTOINCREMENT,
    -- The request id of its run.
    request TEXT NOT NULL,
    watch INTEGER NOT NULL,
    lane TEXT,
    at INTEGER NOT NULL,
    begun INTEGER NOT NULL DEFAULT 0,
    -- Why it is set aside.
    problem TEXT,
    attachment TEXT,
    event TEXT NOT NULL
);
CREATE INDEX firings_by_watch ON firings (watch);
CREATE INDEX firings_set_aside ON firings (watch) WHERE problem IS NOT NULL;
CREATE TRIGGER queue_grows AFTER INSERT ON firings BEGIN
    UPDATE watches SET queued = queued + 1 WHERE id = new.watch;
END;
CREATE TRIGGER queue_moves AFTER UPDATE OF begun ON firings BEGIN
    UPDATE watches SET queued = queued + old.begun - new.begun WHERE id = new.watch;
END;
CREATE TRIGGER queue_shrinks AFTER DELETE ON firings WHEN NOT old.begun BEGIN
    UPDATE watches SET queued = queued - 1 WHERE id = old.watch;
END;

-- Hashes of the ids of events and letters, so that none counts twice.
CREATE TABLE seen (hash BLOB PRIMARY KEY, at INTEGER NOT NULL) WITHOUT ROWID;

CREATE TABLE cursors (feed TEXT PRIMARY KEY, cursor TEXT NOT NULL) WITHOUT ROWID;

-- The files of watched folders that are not new.
CREATE TABLE files (
    watch INTEGER NOT NULL,
    path TEXT NOT NULL,
    stamp TEXT NOT NULL,
    digest TEXT,
    PRIMARY KEY (watch, path)
) WITHOUT ROWID;

-- The files that fired runs have written, with the watches that led to each.
CREATE TABLE written (path TEXT PRIMARY KEY, stamp TEXT NOT NULL, causes TEXT NOT NULL, at INTEGER NOT NULL) WITHOUT ROWID;

-- What has yet to be put in a chat.
CREATE TABLE letters (n INTEGER PRIMARY KEY AUTOINCREMENT, sending INTEGER NOT NULL DEFAULT 0, letter TEXT NOT NULL);

-- The questions that have been put in a chat, which only that chat may answer.
CREATE TABLE questions (
    id TEXT NOT NULL UNIQUE,
    module TEXT NOT NULL,
    chat TEXT NOT NULL,
    wait TEXT NOT NULL
);
CREATE INDEX questions_by_chat ON questions (module, chat);
