"""A flood of names costs only new names, only while it lasts, and `doctor` says so."""

import json
import time

import pytest

from parsewatch.collector.health import check_health
from parsewatch.warehouse import Scope, Warehouse, dialects, dimensions, limits, tables
from parsewatch.warehouse.calls import each_call
from parsewatch.warehouse.days import week_number
from parsewatch.warehouse.ingest import Ingest
from parsewatch.warehouse.keys import SliceKey
from parsewatch.warehouse.limits import OTHER
from tests.support import DAY, MONDAY, bad, call, good

WEEK = 7 * DAY
FLOODS = {
    "hash keys": lambda n: call(hash_key_id=f"{n:08x}"),
    "prompt versions": lambda n: call(prompt_version=f"v{n}"),
    "schemas": lambda n: call(schema=f'{{"title":"S{n}"}}'),
    "models": lambda n: call(good(model=f"m{n}")),
    "chains": lambda n: call(chain=f"c{n}"),
    "apps": lambda n: call(app=f"a{n}"),
    "failing fields": lambda n: call(bad(field=f"f{n}")),
}


def at(moment, calls):
    calls = list(calls)
    for each in calls:
        each.time = moment
    return calls


def counts(warehouse, *names, scope=None):
    totals = warehouse.totals("calls", scope or Scope(), names, ["calls"])
    return {tuple(row[name] for name in names): row["calls"] for row in totals}


@pytest.mark.parametrize("kind", FLOODS)
def test_a_flood_shows_in_doctor_and_spares_an_established_chain(kind, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "CROWDED_ROWS", 3)
    warehouse, now = Warehouse(tmp_path / "w.db"), round(time.time())
    ingest = Ingest(warehouse)
    ingest.write([call(chain="steady", time=now - 3 * WEEK)])
    ingest.write(flood := at(now, map(FLOODS[kind], range(520))))
    ingest.write([call(chain="steady", prompt_version="v2", time=now)])
    steady = counts(warehouse, "app", "model", "prompt_version", scope=Scope(chain="steady"))
    assert steady == {("default", "small", ""): 1, ("default", "small", "v2"): 1}
    (said,) = [p for p in check_health(warehouse).problems if f"too many new {kind}" in p]
    assert "`(other)`" in said
    stored = {each.id: each for each in each_call(warehouse)}
    assert [stored[each.id] for each in flood] == flood


def test_names_that_multiply_never_cost_a_chain_its_name_and_monday_ends_it(warehouse, monkeypatch):
    monkeypatch.setattr(limits, "CROWDED_ROWS", 30)
    chains = [f"chain{n}" for n in range(3)]
    flood = [
        call(chain=chain, prompt_version=f"v{n % 40}", hash_key_id=f"{n % 3:08x}")
        for chain in chains
        for n in range(120)
    ]
    Ingest(warehouse).write(
        [*flood, call(chain="chain0", prompt_version="new", time=MONDAY + WEEK)]
    )
    assert counts(warehouse, "chain") == {("chain0",): 121, ("chain1",): 120, ("chain2",): 120}
    assert len(counts(warehouse, "slice")) == 31 + 21 + 21 + 1
    assert counts(warehouse, "prompt_version")["new",] == 1


def test_half_a_year_of_containers_with_their_own_hash_keys_leaves_chains_named(user):
    now, warehouse = time.time(), Warehouse()
    ingest = Ingest(warehouse)
    for week in range(27, 1, -1):
        calls = (
            call(chain=f"chain{chain}", hash_key_id=f"{week:04x}{container:04x}")
            for container in range(20)
            for chain in range(60)
        )
        ingest.write(at(now - week * WEEK, calls))
    user.load([{"chain": "chain0", "input": "Which course?", "attempts": [{"output": "no"}]}])
    assert [row["chain"] for row in user.report()["chains"]] == ["chain0"]
    assert len(counts(warehouse, "slice")) < 10_000


def test_a_warehouse_that_format_1_filled_names_new_calls(tmp_path):
    warehouse, now = Warehouse(tmp_path / "w.db"), round(time.time())
    week = {"first_week": week_number(int(now // DAY))}
    names = dict.fromkeys(SliceKey._fields, "") | {"app": "default"}
    rows = [names | {"chain": f"c{n % 60}", "hash_key_id": f"{n:08x}"} for n in range(30_000)]
    rows.append(dict.fromkeys(SliceKey._fields, OTHER))
    with warehouse.writing() as connection:
        filled = [
            tables.in_order(tables.slices, {"id": n, **week, **r}) for n, r in enumerate(rows, 1)
        ]
        dialects.insert_all(connection, tables.slices, filled, "DO NOTHING")
        overflowed = dict.fromkeys(tables.daily_calls.c.keys(), 0)
        overflowed |= {"day": int(now // DAY), "slice_id": 30_001, "calls": 7}
        connection.execute(tables.daily_calls.insert(), overflowed)
    Ingest(warehouse).write(at(now, [call(chain="c1"), call(chain="new")]))
    assert set(counts(warehouse, "chain", "model")) == {
        ("c1", "small"),
        ("new", "small"),
        (OTHER, OTHER),
    }
    assert "0.1.0 had run out of slices, and counted 7 calls" in check_health(warehouse).notes[0]


def test_a_writer_that_reads_only_part_of_the_slices_still_knows_what_matters(
    warehouse, monkeypatch
):
    monkeypatch.setattr(dimensions, "NEWEST_ROWS_READ", 510)
    later = MONDAY + 20 * WEEK
    in_use = call(prompt_version="in use", time=later - WEEK)
    versions = [call(prompt_version=version) for version in ("first", "forgotten", "in use")]
    Ingest(warehouse).write([*versions, call(chain="quarterly"), in_use])
    Ingest(warehouse).write(at(later, (call(chain=f"c{n}", app=f"a{n % 20}") for n in range(620))))
    before = counts(warehouse, "slice")
    ingest = Ingest(warehouse)
    ingest.write(at(later, [call(chain="quarterly"), call(prompt_version="in use")]))
    assert counts(warehouse, "slice").keys() == before.keys()
    ingest.write(at(later, [call(prompt_version="forgotten")]))
    assert len(counts(warehouse, "slice")) == len(before) + 1
    assert counts(warehouse, "prompt_version")["forgotten",] == 2


@pytest.mark.parametrize("chains", ["abcdefghijkl", "a" * 12])
def test_untitled_schemas_each_have_their_own_limit_of_fields(user, chains):
    for number, chain in enumerate(chains):
        names = [f"{'abcdefghijkl'[number]}_{letter}" for letter in "mnopqrstuv"]
        schema = {"type": "object", "properties": {name: {"type": "string"} for name in names}}
        for name in names:
            attempt = {"output": json.dumps({name: None})}
            user.handler.record({"chain": chain, "schema": schema, "attempts": [attempt]})
    types = user.report()["failure_types"]
    assert sum(each["count"] for each in types) == 120
    assert [each["title"] for each in types if OTHER in str(each["fields"])] == []
