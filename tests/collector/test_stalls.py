"""A Postgres that is silent, locked or slow holds nothing up for good."""

import psycopg
import pytest

from parsewatch import ParseWatch
from parsewatch.collector import delivery, spool
from parsewatch.collector.health import check_health, checking
from parsewatch.warehouse import Warehouse
from tests.proxy import Proxy
from tests.support import call, eventually, record, stored_calls
from tests.systems import run_sql

# Each call takes 2 ms or more to insert, on any machine.
DAWDLE = """
    CREATE FUNCTION dawdle() RETURNS trigger LANGUAGE plpgsql
        AS 'BEGIN PERFORM pg_sleep(0.002); RETURN NEW; END';
    CREATE TRIGGER dawdle BEFORE INSERT ON parsewatch_calls FOR EACH ROW EXECUTE FUNCTION dawdle()
"""


@pytest.fixture
def db(postgres, monkeypatch):
    monkeypatch.setattr(delivery, "PATIENCE_SECONDS", 1.0)
    monkeypatch.setattr(checking, "PATIENCE_SECONDS", 1.0)
    Warehouse(url := postgres.new_database()).totals("calls")
    return url


@pytest.mark.parametrize("moment", ["between batches", "holding locks"])
def test_delivery_goes_on_after_a_connection_falls_silent(db, postgres, moment):
    with Proxy(postgres.port) as proxy:
        handler = ParseWatch(db=proxy.to(db))
        handler.record(record())
        assert handler.flush(60)
        if moment == "between batches":
            proxy.go_silent()
        else:
            proxy.silent_at = b"INSERT INTO parsewatch_daily_calls"
        handler.record(record(chain="new"))
        assert handler.flush(60)
    assert (len(stored_calls(db)), proxy.silent_at) == (2, None)


def test_a_backlog_that_is_too_big_for_the_statement_timeout_is_delivered(db):
    run_sql(db, DAWDLE)
    timed = f"{db}?options=-cstatement_timeout%3D200"
    spool.Spool(timed).write(spool.encode([call() for _ in range(300)], []))
    assert ParseWatch(db=timed).flush(60)
    assert Warehouse(db).totals("calls")[0]["calls"] == 300


def test_health_says_that_a_paused_database_does_not_answer(db, postgres):
    with Proxy(postgres.port) as proxy:
        connected = checking.impatient_warehouse(f"{proxy.to(db)}?connect_timeout=3600")
        assert check_health(connected).error is None
        proxy.is_paused = True
        assert "timeout" in check_health(connected).problems[0]


def test_health_says_that_a_table_is_locked_and_leaves_no_session_waiting(db):
    with psycopg.connect(db) as blocker:
        blocker.execute("LOCK parsewatch_daily_calls")
        assert check_health(db).error
        waiting = "SELECT count(*) FROM pg_locks WHERE NOT granted"
        eventually(lambda: run_sql(db, waiting) == [(0,)])
