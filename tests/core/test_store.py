import gc
import grp
import os
import sqlite3
import threading
from pathlib import Path

import psutil
import pytest

from driftscope.core import database
from driftscope.core.database import Database, StoreError
from driftscope.core.errors import Unavailable
from driftscope.core.paths import runtime_dir, store_file
from driftscope.core.records import Batch, Call, Prompt
from driftscope.core.store import Store
from tests.events import call, info, turns


def test_the_store_and_the_runtime_folder_are_private():
    with Store.open() as store:
        store.add([call(1)])
        assert {path.stat().st_mode & 0o777 for path in store_file().parent.glob("store.db*")} == {0o600}
    assert runtime_dir().stat().st_mode & 0o777 == 0o700


def test_a_group_may_read_it_until_that_is_withdrawn(configure):
    def modes():
        return {path.stat().st_mode & 0o777 for path in store_file().parent.glob("store.db*")}

    with Store.open() as store:
        store.share_with(grp.getgrgid(os.getgid()).gr_name)
    configure("[store] not TOML")  # An app or a hook opens it without settings.
    with Store.open() as store:
        store.add([call(1)])
        assert modes() == {0o640}
        store.share_with(None)
        assert modes() == {0o600}


def test_only_a_changed_event_comes_again():
    with Store.open() as store:
        store.add([call(1, output_tokens=9), call(2)])
        seen = store.last_seq()
        store.add([call(2), call(1, output_tokens=159)])
        assert [change.event.output_tokens for change in store.changes(seen)] == [159]


def test_a_full_disk_keeps_neither_the_events_nor_the_place():
    with Store.open() as store:
        store.add_batch("file", "1", Batch([call(1)], [], b"first"))
        store.database.query("PRAGMA max_page_count = 1")
        with pytest.raises(StoreError, match="full"):
            store.add_batch("file", "2", Batch(turns([300] * 5000), [], b"second"))
        assert (len(store.session("s").calls), store.cursor("file")) == (1, b"first")


def test_a_read_only_store_refuses_writes_and_is_never_made():
    with pytest.raises(Unavailable, match="no store"):
        Store.open(read_only=True)
    Store.open().close()
    with Store.open(read_only=True) as store, pytest.raises(StoreError):
        store.add([call(1)])


@pytest.mark.parametrize("is_alone", [False, True], ids=["beside a log", "in a folder that it cannot write"])
def test_connections_are_closed_without_the_garbage_collector(monkeypatch, is_alone):
    Store.open().close()
    monkeypatch.setattr(Database, "_can_join_log", lambda _: not is_alone)
    gc.disable()
    try:
        with Store.open(read_only=True) as store:
            before = psutil.Process().open_files()
            for _ in range(20):
                thread = threading.Thread(target=store.session_ids)
                thread.start()
                thread.join()
            # SQLite keeps one for the next connection, as closing it would drop the others' locks.
            assert len(psutil.Process().open_files()) <= len(before) + 1
    finally:
        gc.enable()


def test_a_store_from_a_newer_release_is_refused():
    Store.open().close()
    sqlite3.connect(store_file()).execute("PRAGMA user_version = 99").connection.close()
    with pytest.raises(Unavailable, match="newer driftscope"):
        Store.open()


def test_format_1_opens_whole_also_through_a_later_migration(monkeypatch):
    store_file().parent.mkdir()
    connection = sqlite3.connect(store_file())
    connection.executescript(Path(__file__).with_name("store_format_1.sql").read_text())
    connection.close()
    monkeypatch.setattr(database, "MIGRATIONS", (*database.MIGRATIONS, "CREATE TABLE later (x);"))
    with Store.open() as store:
        session = store.session("s")
        assert (session.turns, session.reasoning_tokens, session.info.cwd) == (2, 500, "/projects/s")
        assert session.probe_results[0].length.verdict == "drift"
        assert store.database.query("SELECT key, body FROM owned_documents") == [("k", b'"kept"')]
        assert store.database.query("SELECT * FROM later") == []


def test_lookups_by_prefix_and_trace():
    with Store.open() as store:
        store.add([call(1, "a%b", trace_id="f0"), call(2, "abc"), info("abc")])
        assert store.session_ids("a%") == ["a%b"]
        assert (store.session_of_trace("F0"), store.session_of_trace("f")) == ("a%b", None)
        assert store.info("abc").cwd == "/projects/abc"


def test_events_are_selected_by_type_and_time():
    with Store.open() as store:
        store.add([*turns([1, 2, 3], "early"), *reversed(turns([4, 5, 6], "late", start=10))])
        store.database.query("UPDATE events SET body = substr(body, 2) WHERE key = 'Call:late-c2'")
        assert [call.time for call in store.events.between(Call)] == [1, 2, 3, 11, 13]
        assert [call.time for call in store.events.between(Call, 3, 13)] == [3, 11]
        assert [prompt.time for prompt in store.events.between(Prompt, 11)] == [11.5, 12.5]
