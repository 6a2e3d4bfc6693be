from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import date

import pytest

from parsewatch.warehouse import Scope, Warehouse, retention
from parsewatch.warehouse.calls import each_call
from parsewatch.warehouse.failure_types import read_signatures
from parsewatch.warehouse.ingest import Ingest
from parsewatch.warehouse.retention import Erasure, Pruning
from tests.support import DAY, MONDAY, bad, call, erase, good

TUESDAY, WEDNESDAY = date(2026, 12, 22), date(2026, 12, 23)


def three_days():
    """On each day ten clean calls with text and ten failures. One cause is seen on Monday only."""
    calls = [
        call(attempt, time=MONDAY + day * DAY + second)
        for day in range(3)
        for second, attempt in enumerate([good(output="{}"), bad(error="not a number")] * 10)
    ]
    return calls + [call(bad("syntax.delimiter"), time=MONDAY + 100 + n) for n in range(5)]


def test_pruning_removes_what_it_said_and_keeps_trends_and_examples(warehouse, monkeypatch):
    monkeypatch.setattr(retention, "_CALLS_A_STEP", 7)
    calls = three_days()
    Ingest(warehouse).write(calls)
    trends = warehouse.totals("findings", by=["day", "category"])
    pruning = Pruning(warehouse, calls_before=TUESDAY, text_before=WEDNESDAY)
    assert pruning.count() == (22, 20)
    assert len(list(each_call(warehouse))) == 65
    steps = []
    pruning.run(steps.append)
    assert (sum(steps), max(steps), pruning.count()) == (42, 7, (0, 0))
    left = list(each_call(warehouse))
    assert left[:3] == calls[-3:]
    assert {(c.attempts[0].output, c.attempts[0].error, c.sample_weight) for c in left[3:23]} == {
        (None, None, 0)
    }
    assert [c.outcome for c in left[3:23]] == [c.outcome for c in calls[20:40]]
    assert left[23:] == calls[40:60]
    assert warehouse.totals("findings", by=["day", "category"]) == trends


def test_a_pruned_call_is_not_counted_again_even_under_a_new_time(warehouse):
    old = call(id="order-1")
    Ingest(warehouse).write([old])
    Pruning(warehouse, calls_before=TUESDAY, text_before=None).run()
    backfill = call()
    assert Ingest(warehouse).write([call(id="order-1", time=MONDAY + 9 * DAY), backfill]) == 1
    assert list(each_call(warehouse)) == [backfill]
    assert warehouse.totals("calls")[0]["calls"] == 2


def test_totals_stay_exact_while_writers_replay_what_is_being_pruned(warehouse, db, monkeypatch):
    monkeypatch.setattr(retention, "_CALLS_A_STEP", 20)
    old = [call() for _ in range(400)]
    Ingest(warehouse).write(old)

    def write(_):
        ingest = Ingest(Warehouse(db))
        return sum(ingest.write([*old, call(time=MONDAY + DAY)]) for _ in range(15))

    with ThreadPoolExecutor() as threads:
        added = threads.map(write, range(2))
        Pruning(warehouse, calls_before=TUESDAY, text_before=None).run()
        assert sum(added) == 30
    assert warehouse.totals("calls")[0]["calls"] == 430
    assert len(list(each_call(warehouse))) == 30


def test_an_erasure_that_is_stopped_and_repeated_leaves_nothing(warehouse, db, monkeypatch):
    monkeypatch.setattr("parsewatch.warehouse.retention._ERASED_A_STEP", 2)
    only_first = call(bad(output='{"credit": MARKS}', detail="MARKS"), chain="theirs")
    theirs = [only_first, *(call(chain="theirs") for _ in range(4))]
    Ingest(warehouse).write(theirs)

    def write_and_stop(_):
        Ingest(Warehouse(db, lock_wait_seconds=0)).write([call(chain="kept")])
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), closing(Erasure(warehouse, theirs)) as erasure:
        erasure.run(write_and_stop)
    assert len([*each_call(warehouse)]) == 4
    erase(warehouse, each_call(warehouse, Scope(chain="theirs")))
    assert [each.chain for each in each_call(warehouse)] == ["kept"]
    assert {row["chain"] for row in warehouse.totals("calls", by=["chain"])} == {"kept", "(other)"}
    assert [(each.detail, each.evidence) for each in read_signatures(warehouse)] == [("", "")]


def test_erasing_leaves_none_of_the_calls_words_in_the_file(tmp_path):
    warehouse = Warehouse(tmp_path / "w.db")
    private = call(bad(output='{"credit": MARKS}', detail="MARKS"), input_hash="ab" * 32)
    others = [call(bad(), time=MONDAY + n) for n in range(1, 4)]
    Ingest(warehouse).write([private, *others])

    def stored_bytes():
        return b"".join(path.read_bytes() for path in tmp_path.glob("w.db*"))

    erase(warehouse, [private])
    assert list(each_call(warehouse)) == others
    assert "学分".encode() in stored_bytes()
    assert b"MARKS" not in stored_bytes()
    assert b"\xab" * 32 not in stored_bytes()
