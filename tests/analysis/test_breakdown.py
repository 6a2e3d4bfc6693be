"""Where and when each type's calls were made, which is read on demand."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import event

from parsewatch.analysis.clustering import cluster
from parsewatch.analysis.failure_types import failure_types, read_together
from parsewatch.analysis.overview import provider_errors
from parsewatch.warehouse import Scope
from parsewatch.warehouse.failure_types import latest_times
from tests.analysis.histories import calls, monday, write
from tests.support import bad, good, outage

WEEKS = 25
HALF_A_YEAR = Scope(start=monday(0), end=monday(WEEKS) - timedelta(days=1))


def wrong(number, model="a"):
    return bad("shape.missing_field", field="x" * (number + 1), model=model)


@pytest.fixture
def one_type_a_week(warehouse):
    """Week n has 2n + 4 calls: n + 1 fail in the chain `even` or `odd`, and one in `shared`."""
    for n in range(WEEKS):
        own = {"week": n, "chain": "odd" if n % 2 else "even"}
        failed = calls(n + 1, wrong(n), **own) + calls(1, wrong(n, "b"), week=n, chain="shared")
        write(warehouse, failed + calls(n + 2, good(model="a"), **own), clustered=False)
    cluster(warehouse)
    return warehouse


def test_types_read_one_by_one_and_all_at_once_have_their_own_calls(one_type_a_week):
    found = failure_types(one_type_a_week, HALF_A_YEAR)
    assert len(found) == WEEKS
    for each in found:
        n = len(each.fields[0]) - 1
        chain = "odd" if n % 2 else "even"
        assert each.chains == {chain: n + 1, "shared": 1}
        assert each.models == {"a": n + 1, "b": 1}
        assert each.sparkline == tuple(0.5 * (week == n) for week in range(WEEKS))
        if n:
            assert each.chain_share == (n + 1) / sum(range(n % 2 + 1, WEEKS + 1, 2))
    for each in failure_types(one_type_a_week, replace(HALF_A_YEAR, model="b")):
        assert (each.chains, each.chain_share) == ({"shared": 1}, 1 / WEEKS)


def test_types_read_together_are_the_same_and_need_no_query_of_their_own(one_type_a_week):
    def shown(types):
        return [(each.chains, each.models, each.sparkline) for each in types]

    expected = shown(failure_types(one_type_a_week, HALF_A_YEAR))
    found, statements = failure_types(one_type_a_week, HALF_A_YEAR), []
    read_together(found[3:18])
    assert shown(found[3:4]) == expected[3:4]
    event.listen(one_type_a_week._engine, "before_cursor_execute", lambda *a: statements.append(a))
    assert shown(found[3:18]) == expected[3:18] and not statements
    assert shown(found) == expected


def test_ranking_and_alerting_read_no_types_slices(one_type_a_week):
    found, statements = failure_types(one_type_a_week, HALF_A_YEAR), []
    event.listen(one_type_a_week._engine, "before_cursor_execute", lambda *a: statements.append(a))
    assert all(each.state and each.status == "open" and not each.is_quiet for each in found)
    assert not statements
    assert found[0].chains and statements


def test_calls_and_types_that_come_after_the_ranking_break_nothing(warehouse):
    write(warehouse, calls(3, wrong(0), chain="first"), clustered=False)
    (unclustered,) = failure_types(warehouse, HALF_A_YEAR)
    cluster(warehouse)
    assert unclustered.chains == {"first": 3}
    assert unclustered.sparkline == (1, *[0] * (WEEKS - 1))
    one, other = (failure_types(warehouse, HALF_A_YEAR)[0] for _ in range(2))
    assert one.chain_share == 1
    write(warehouse, calls(9, wrong(0), chain="later"), calls(2, wrong(1), chain="first"))
    assert one.chains == {"first": 3}
    assert other.summary.endswith("100% of `later`'s failures.")


def test_a_breakdown_is_read_in_another_thread_after_the_warehouse_was_closed(warehouse):
    write(warehouse, calls(3, wrong(0), chain="first"))
    (found,) = failure_types(warehouse, HALF_A_YEAR)
    warehouse.close()
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(lambda: found.chains).result() == {"first": 3}


def test_provider_errors_obey_a_scopes_category(warehouse):
    write(warehouse, calls(2, outage()), calls(1, outage("provider.timeout"), bad()))
    assert provider_errors(warehouse, Scope()) == {"provider.rate_limit": 2, "provider.timeout": 1}
    assert provider_errors(warehouse, Scope(category="provider.timeout")) == {"provider.timeout": 1}
    assert provider_errors(warehouse, Scope(category="value.unit_in_number")) == {}


def test_the_latest_times_reach_past_a_day_that_the_scope_cuts(warehouse):
    by_day = [calls(count, wrong(0), day=day) for day, count in enumerate([3, 2, 4])]
    write(warehouse, *by_day)
    first, second, third = (datetime.fromtimestamp(day[0].time, UTC) for day in by_day)
    assert latest_times(warehouse, Scope(types=(1,)), 5) == [third] * 4 + [second]
    assert latest_times(warehouse, Scope(types=(1,), until=third), 3) == [second] * 2 + [first]
    assert latest_times(warehouse, Scope(types=(1,), since=second), 9) == [third] * 4 + [second] * 2
