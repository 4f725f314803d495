"""The store's tables, as the migrations that make them. docs/storage.md states the format's number.

events           Each event once, as JSON, under a `key` of its type and id, with the `reading` that made it.
typed_events     A view with their `type` and `time`. Generated columns made storing half as dear again.
sessions         Each session's row, and a digest of the release, thresholds and rules of its `analysis`.
sums             Each session's counts for trends, 17 bytes a call before encoding (audit/trends/sums.py).
cursors          How far each file has been read, and by which `reading`.
skipped          The lines and files that could not be read.
owned_documents  Other state (document_kinds.py), with its `version`, and its `owner` or when it `expires`.
documents        A view of those, through which release 1 writes.
format           The format's number. `user_version` is the oldest format whose programs may open the store.
"""

import sqlite3
from collections.abc import Iterator

_FORMAT_1 = """
CREATE TABLE events (
    seq INTEGER PRIMARY KEY AUTOINCREMENT, key TEXT NOT NULL UNIQUE,
    session TEXT NOT NULL, body BLOB NOT NULL);
CREATE INDEX events_by_session ON events (session);
CREATE TABLE sessions (
    id TEXT PRIMARY KEY, updated REAL NOT NULL, stored REAL NOT NULL,
    changes INTEGER NOT NULL, revision INTEGER, summary BLOB);
CREATE INDEX sessions_by_update ON sessions (updated);
CREATE INDEX sessions_by_revision ON sessions (revision) WHERE revision IS NOT NULL;
CREATE INDEX sessions_to_summarise ON sessions (updated) WHERE changes > 0;
CREATE TABLE cursors (path TEXT PRIMARY KEY, stamp TEXT NOT NULL, session TEXT, cursor BLOB NOT NULL);
CREATE TABLE skipped (
    path TEXT NOT NULL, line INTEGER NOT NULL, reason TEXT NOT NULL, PRIMARY KEY (path, line, reason));
CREATE TABLE documents (
    kind TEXT NOT NULL, key TEXT NOT NULL, stored REAL NOT NULL, body BLOB NOT NULL,
    PRIMARY KEY (kind, key));
PRAGMA user_version = 1;
"""

# What format 1 did not store of a document: its owner and when it expires, as its kind now declares them.
# Most kinds name the session at the start of the key, and a session's id may hold a slash too.
_OWNER = """
    CASE WHEN kind = 'influence-of-file' AND json_valid(CAST(body AS TEXT))
        THEN json_extract(CAST(body AS TEXT), '$')
    WHEN kind = 'prompt_rules' AND key != '*' AND key NOT GLOB '/*' THEN key
    WHEN kind IN (
        'alert-episode', 'automatic', 'culprits', 'export-said', 'influence', 'original',
        'probe-schedule', 'probe-series', 'probe-turns'
    ) AND (kind, key) != ('automatic', 'day') AND (kind != 'alert-episode' OR instr(key, '/')) THEN coalesce(
        (SELECT max(id) FROM sessions
         WHERE id BETWEEN substr(key, 1, instr(key || '/', '/') - 1) AND key
         AND substr(key || '/', 1, length(id) + 1) = id || '/'),
        substr(key, 1, instr(key || '/', '/') - 1))
    END"""
_EXPIRES = """
    stored + 86400 * CASE kind
        WHEN 'alert-lost' THEN 1 WHEN 'gate-run' THEN 7 WHEN 'gate_passed' THEN 90 END"""

# Worked out when it is read, so it is right whoever wrote the row, and storing an event costs no more.
_TYPED_EVENTS = """
    typed_events AS SELECT session, body, substr(key, 1, instr(key, ':') - 1) AS type,
        CASE WHEN json_valid(CAST(body AS TEXT)) THEN json_extract(CAST(body AS TEXT), '$.time') END AS time
    FROM events"""

# An app's shim writes events and documents itself, and is upgraded when the app is. So format 1's
# statements for those still work, and `user_version`, above which a program refuses the store, stays.
# Its collector must not write old readings and rows over new ones: its insert into `cursors` does not
# fit, and the trigger refuses the revision that goes with its rows.
_FORMAT_2 = f"""
CREATE TABLE format (number INTEGER NOT NULL);
INSERT INTO format VALUES (2);

ALTER TABLE events ADD COLUMN reading INTEGER NOT NULL DEFAULT 1;
CREATE VIEW {_TYPED_EVENTS};

ALTER TABLE cursors ADD COLUMN reading INTEGER NOT NULL DEFAULT 1;
CREATE INDEX cursors_by_session ON cursors (session);

ALTER TABLE sessions ADD COLUMN analysis TEXT;
ALTER TABLE sessions ADD COLUMN folder TEXT;
CREATE INDEX sessions_by_analysis ON sessions (folder, analysis);

ALTER TABLE documents RENAME TO owned_documents;
ALTER TABLE owned_documents ADD COLUMN owner TEXT;
ALTER TABLE owned_documents ADD COLUMN version INTEGER NOT NULL DEFAULT 1;
ALTER TABLE owned_documents ADD COLUMN expires REAL;
UPDATE owned_documents SET owner = {_OWNER}, expires = {_EXPIRES};
CREATE INDEX documents_by_owner ON owned_documents (owner) WHERE owner IS NOT NULL;
CREATE INDEX documents_by_expiry ON owned_documents (expires) WHERE expires IS NOT NULL;

CREATE TABLE sums (
    number INTEGER PRIMARY KEY, key TEXT NOT NULL UNIQUE, session TEXT,
    agent TEXT NOT NULL, time REAL NOT NULL, body BLOB NOT NULL);
CREATE INDEX sums_by_session ON sums (session, time);
CREATE INDEX sums_by_agent ON sums (agent, time);

CREATE VIEW documents AS SELECT kind, key, stored, body FROM owned_documents;
CREATE TRIGGER format_1_puts_a_document INSTEAD OF INSERT ON documents BEGIN
    SELECT RAISE(ABORT, 'a newer driftscope has upgraded it; stop this one, and start that')
    WHERE new.kind = 'collector' AND new.key = 'revision';
    INSERT OR REPLACE INTO owned_documents (kind, key, stored, body, owner, expires)
    SELECT *, {_OWNER}, {_EXPIRES}
    FROM (SELECT new.kind AS kind, new.key AS key, new.stored AS stored, new.body AS body);
END;
CREATE TRIGGER format_1_deletes_a_document INSTEAD OF DELETE ON documents BEGIN
    DELETE FROM owned_documents WHERE kind = old.kind AND key = old.key;
END;
"""

# MIGRATIONS[n] takes a store from format n to n + 1. A released entry is never edited, and a new
# one must leave working every statement that an app of an earlier release makes.
MIGRATIONS = (_FORMAT_1, _FORMAT_2)

# For a viewer or an app, which leaves the store as it is. Should it be migrated meanwhile, these still work:
# the real columns come first, and `documents` is then the view above.
FORMAT_1_SEEN_AS_CURRENT = f"""
CREATE TEMP VIEW events AS SELECT *, 1 AS reading FROM main.events;
CREATE TEMP VIEW {_TYPED_EVENTS};
CREATE TEMP VIEW owned_documents AS
    SELECT *, NULL AS owner, 1 AS version, NULL AS expires FROM main.documents;
CREATE TEMP TRIGGER put_in_format_1 INSTEAD OF INSERT ON temp.owned_documents BEGIN
    INSERT OR REPLACE INTO documents VALUES (new.kind, new.key, new.stored, new.body);
END;
CREATE TEMP TRIGGER delete_in_format_1 INSTEAD OF DELETE ON temp.owned_documents BEGIN
    DELETE FROM documents WHERE kind = old.kind AND key = old.key;
END;
CREATE TEMP TABLE sums (number, key, session, agent, time, body);
"""


def statements(script: str) -> Iterator[str]:
    """One at a time, since `executescript` would commit the transaction around them."""
    statement = ""
    for line in script.splitlines(keepends=True):
        statement += line
        if sqlite3.complete_statement(statement):
            yield statement
            statement = ""
