import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from reflection_guard.gates.format import load_gate
from reflection_guard.records import StoredGate
from reflection_guard.store.copies import backups

RELEASE = Path(__file__).parent.parent / "store/releases/0.1.0"
SECRET = "Wq7" + "zebraKx"


@pytest.fixture
def old(user):
    user.workspace.prepare()
    for target in (user.workspace.database, user.workspace.queue):
        shutil.copy(RELEASE / target.name, target)
    return user


def dump(file):
    with closing(sqlite3.connect(file)) as connection:
        return list(connection.iterdump())


def test_what_holds_no_secret_stays_as_it_is(old, store):
    assert store.lessons.count()  # migrated
    before = dump(old.workspace.database)
    assert old.json("redact") == {"redacted": {}, "notes": []}
    assert dump(old.workspace.database) == before and old.json("status")["pending"] == 2


def test_secrets_that_an_earlier_release_stored_go_from_every_file_and_the_gate_holds(old, store):
    workspace, leak = old.workspace, f"npm install zod --otp-token {SECRET}"
    columns = "corrections.tools proposals.stop gates.source events.data calls.args firings.subject"
    with closing(sqlite3.connect(workspace.database)) as connection, connection:
        for table, column in (name.split(".") for name in columns.split()):
            connection.execute(f"UPDATE {table} SET {column} = replace({column}, 'npm install zod', ?)", [leak])
        connection.execute("UPDATE corrections SET user = user || ?", [f" **Password:** {SECRET}"])
    workspace.backups.mkdir()
    shutil.copy(workspace.database, backup := workspace.backups / "2026-01-01.db")
    store.queue.append([{"user": f"no, mysql -p{SECRET}", "session": "s"}])
    store.queue.set_aside(f"torn PGPASSWORD={SECRET}")
    workspace.log.write_text(f"ERROR docker login -p {SECRET}\n")
    old.run("gates", "on", "no-npm-pnpm")
    assert {"no-npm-pnpm.toml", "snapshot.json", backup.name} < set(old.holds(SECRET))
    rows, time = len(dump(backup)), backup.stat().st_mtime

    counts = old.json("redact")["redacted"]
    assert old.holds(SECRET) == [] and (counts["gate"], counts["backup"]) == (1, 1)
    assert counts["correction"] == store.corrections.count() and not store.replay_differences()
    assert backups(store) == [backup] and (len(dump(backup)), backup.stat().st_mtime) == (rows, time)
    assert old.json("status")["pending"] == 3 and old.json("redact")["redacted"] == {}
    old.run("gates", "test", workspace.gates / "no-npm-pnpm.toml")


def test_a_gate_that_is_about_a_secret_is_left_and_named(user, store):
    source = f"message = 'No.'\n[[when]]\non = 'shell'\nprogram = 'mysql'\nargs = '{SECRET}'\n"
    source += f"[examples]\nstop = ['mysql -p{SECRET}']\nallow = ['mysql -p']\n"
    store.save(StoredGate(id="old-password", source=source, time=store.now()), "added", "me")
    assert "The gate old-password needs" in user.run("redact").stdout
    assert store.gates.need("old-password").source == source and load_gate(source)
