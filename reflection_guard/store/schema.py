"""This is the database's shape, and the query for the lessons that may be shown.

Add a migration to change the shape; never edit one that was released.
"""

APPLICATION_ID = 0x52474431  # "RGD1"

_FIRST = """
CREATE TABLE meta (key TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE inbox (
    id TEXT PRIMARY KEY, time REAL NOT NULL, state TEXT NOT NULL, exchange TEXT,
    attempts INTEGER NOT NULL DEFAULT 0, retry_at REAL NOT NULL DEFAULT 0);
CREATE INDEX inbox_waiting ON inbox (state, retry_at) WHERE state != 'done';
CREATE TABLE corrections (
    id TEXT PRIMARY KEY, exchange TEXT, time REAL, session TEXT, project TEXT, user TEXT, assistant TEXT,
    tools TEXT, category TEXT, confidence REAL, reasoning TEXT, context TEXT, judge TEXT, lessons TEXT,
    mechanical INTEGER, triage_reason TEXT, dismissed INTEGER);
CREATE INDEX corrections_time ON corrections (time);
CREATE INDEX corrections_dismissed ON corrections (id) WHERE dismissed;
CREATE TABLE evidence (lesson TEXT, correction TEXT, PRIMARY KEY (lesson, correction)) WITHOUT ROWID;
CREATE INDEX evidence_correction ON evidence (correction);
CREATE TABLE lessons (
    id TEXT PRIMARY KEY, text TEXT, category TEXT, count INTEGER, state TEXT, project TEXT, pinned INTEGER,
    promoted INTEGER, first_seen REAL, last_seen REAL, replaced_by TEXT, mechanical INTEGER,
    triage_reason TEXT, triaged_at_count INTEGER, aliases TEXT);
CREATE INDEX lessons_untriaged ON lessons (count) WHERE state = 'active' AND count > triaged_at_count;
CREATE TABLE hot_list (
    lesson TEXT PRIMARY KEY, text TEXT, category TEXT, count INTEGER, last_seen REAL, pinned INTEGER,
    project TEXT, enforced_in TEXT);
CREATE INDEX hot_list_order ON hot_list (count DESC, last_seen DESC);
CREATE TABLE proposals (
    id TEXT PRIMARY KEY, lesson_id TEXT, lesson TEXT, kind TEXT, state TEXT, time REAL, quote TEXT,
    plan TEXT, "on" TEXT, action TEXT, stop TEXT, allow TEXT, project TEXT, draft TEXT, mode TEXT,
    gate TEXT, previous TEXT, decided_by TEXT, decided_at_count INTEGER, starts INTEGER, builder TEXT,
    result TEXT);
CREATE INDEX proposals_lesson ON proposals (lesson_id);
CREATE TABLE gates (
    id TEXT PRIMARY KEY, source TEXT, mode TEXT, project TEXT, lesson_id TEXT, proposal TEXT, time REAL);
CREATE INDEX gates_lesson ON gates (lesson_id);
CREATE TABLE events (
    seq INTEGER PRIMARY KEY AUTOINCREMENT, time REAL, who TEXT, kind TEXT, subject TEXT, what TEXT,
    why TEXT, data TEXT);
CREATE INDEX events_subject ON events (kind, subject);
CREATE INDEX events_kind ON events (kind, seq);
CREATE TABLE calls (
    time REAL, session TEXT, project TEXT, tool TEXT, args TEXT, said TEXT, stopped INTEGER,
    kept_at REAL DEFAULT (strftime('%s', 'now')));
CREATE INDEX calls_session ON calls (session);
CREATE TABLE firings (
    id TEXT PRIMARY KEY, time REAL, gate TEXT, session TEXT, action TEXT, shadow INTEGER, subject TEXT,
    tool TEXT, overridden INTEGER);
CREATE INDEX firings_gate ON firings (gate);
CREATE TABLE usage (
    time REAL, provider TEXT, model TEXT, purpose TEXT, tokens_in INTEGER, tokens_out INTEGER, cost REAL);
CREATE INDEX usage_time ON usage (time);
CREATE TABLE reviews (id TEXT PRIMARY KEY, time REAL, state TEXT, findings TEXT, snapshot TEXT)
"""

_SECOND = """
ALTER TABLE inbox ADD COLUMN session TEXT;
ALTER TABLE inbox ADD COLUMN host TEXT NOT NULL DEFAULT '';
ALTER TABLE inbox ADD COLUMN judge TEXT NOT NULL DEFAULT '';
ALTER TABLE inbox ADD COLUMN opening INTEGER;
CREATE INDEX inbox_opening ON inbox (opening) WHERE opening IS NOT NULL;
ALTER TABLE corrections ADD COLUMN label TEXT DEFAULT 'CORRECTION';
ALTER TABLE corrections ADD COLUMN host TEXT DEFAULT '';
ALTER TABLE corrections ADD COLUMN asked TEXT DEFAULT '';
CREATE INDEX corrections_exchange ON corrections (exchange);
ALTER TABLE lessons ADD COLUMN standing INTEGER DEFAULT 0;
ALTER TABLE lessons ADD COLUMN vouched_by TEXT DEFAULT '';
ALTER TABLE lessons ADD COLUMN chance REAL DEFAULT 1;
ALTER TABLE lessons ADD COLUMN exception_to TEXT DEFAULT '[]';
ALTER TABLE lessons ADD COLUMN file TEXT DEFAULT '';
ALTER TABLE lessons ADD COLUMN line INTEGER DEFAULT 0;
ALTER TABLE lessons ADD COLUMN digest TEXT DEFAULT '';
ALTER TABLE lessons ADD COLUMN broken INTEGER DEFAULT 0;
ALTER TABLE lessons ADD COLUMN broken_in INTEGER DEFAULT 0;
CREATE INDEX lessons_exceptions ON lessons (state) WHERE exception_to != '[]';
ALTER TABLE hot_list ADD COLUMN except_in TEXT DEFAULT '[]';
ALTER TABLE hot_list ADD COLUMN standing INTEGER DEFAULT 0;
ALTER TABLE hot_list ADD COLUMN vetted INTEGER DEFAULT 1;
CREATE INDEX lessons_project ON lessons (project);
ALTER TABLE gates ADD COLUMN reminds INTEGER DEFAULT 0;
ALTER TABLE gates ADD COLUMN except_in TEXT DEFAULT '[]';
CREATE TABLE passages (digest INTEGER, occasion INTEGER, exchange TEXT, UNIQUE (digest, occasion))
"""

_THIRD = """
ALTER TABLE proposals ADD COLUMN critic TEXT DEFAULT '';
ALTER TABLE proposals ADD COLUMN sends_to TEXT DEFAULT '';
ALTER TABLE proposals ADD COLUMN name TEXT DEFAULT '';
ALTER TABLE proposals ADD COLUMN replay TEXT DEFAULT 'null';
ALTER TABLE firings ADD COLUMN call TEXT DEFAULT '';
ALTER TABLE firings ADD COLUMN project TEXT;
ALTER TABLE firings ADD COLUMN speaker TEXT DEFAULT 'owner';
ALTER TABLE firings ADD COLUMN unasked INTEGER DEFAULT 0;
CREATE INDEX firings_unasked ON firings (unasked, speaker);
CREATE TABLE breaches (
    id TEXT PRIMARY KEY, time REAL, session TEXT, project TEXT, lesson_id TEXT, lesson TEXT, quote TEXT,
    place TEXT, why TEXT, outcome TEXT);
CREATE INDEX breaches_outcome ON breaches (outcome);
CREATE TABLE replayed (id TEXT PRIMARY KEY, time REAL, lesson_id TEXT, quote TEXT, place TEXT, why TEXT);
ALTER TABLE lessons ADD COLUMN ends REAL;
ALTER TABLE lessons ADD COLUMN challenged TEXT DEFAULT '';
ALTER TABLE lessons ADD COLUMN challenger TEXT;
ALTER TABLE lessons ADD COLUMN twin TEXT;
CREATE INDEX lessons_ends ON lessons (ends) WHERE ends IS NOT NULL;
CREATE INDEX corrections_counted ON corrections (id, time, judge, label, dismissed);
CREATE INDEX lessons_challenger ON lessons (challenger);
ALTER TABLE inbox ADD COLUMN priority INTEGER NOT NULL DEFAULT 1;
ALTER TABLE hot_list ADD COLUMN ends REAL;
ALTER TABLE gates ADD COLUMN ends REAL
"""

# user_version is the number of these that have run.
MIGRATIONS = [_FIRST, _SECOND, _THIRD]


# What 0.1.0's local judge wrote, and neither the owner nor a model has looked at since.
UNVETTED = """
(vouched_by = '' AND NOT pinned AND NOT promoted AND aliases = '[]'
 AND NOT EXISTS (SELECT 1 FROM gates WHERE lesson_id = lessons.id)
 AND (SELECT min(judge IN ('local', 'cues')) FROM evidence JOIN corrections ON corrections.id = correction
      WHERE lesson = lessons.id) IS 1)
"""
# A gate keeps its lesson out of the top three, until the owner has to teach it again after the gate last changed.
_ENFORCED_IN = """
(SELECT json_group_array(coalesce(project, '')) FROM gates
 WHERE lesson_id = lessons.id AND mode = 'enforce' AND NOT reminds AND NOT EXISTS (
    SELECT 1 FROM evidence JOIN corrections ON corrections.id = correction
    WHERE lesson = lessons.id AND NOT dismissed
        AND corrections.time > (SELECT max(time) FROM events WHERE kind = 'gate' AND subject = gates.id)))
"""
SHOWABLE = f"""
SELECT id AS lesson, text, category, count, last_seen, pinned, project, {_ENFORCED_IN} AS enforced_in,
    (SELECT json_group_array(narrow.project) FROM lessons AS narrow, json_each(narrow.exception_to) AS wide
     WHERE narrow.exception_to != '[]' AND narrow.state = 'active' AND narrow.project IS NOT NULL
        AND wide.value = lessons.id) AS except_in,
    standing, NOT {UNVETTED} AS vetted, ends
FROM lessons WHERE state = 'active' AND count > 0
"""
# The table holds the lessons that may be among the top three somewhere.
INTO_THE_HOT_LIST = f"""
INSERT INTO hot_list SELECT * FROM ({SHOWABLE})
WHERE NOT EXISTS (SELECT 1 FROM json_each(enforced_in) WHERE value IN ('', project)) AND (pinned OR last_seen > ?)
"""
