import pytest

from parsewatch import ParseWatch
from parsewatch.privacy import hash_input
from parsewatch.warehouse import Scope
from parsewatch.warehouse.calls import each_call
from parsewatch.warehouse.searching import Search
from tests.analysis.histories import write
from tests.support import DAY, MONDAY, bad, call, good, outage, record

TRACE = "0af7651916cd43dd8448eb211c80319c"


def found(warehouse, text, outcome=None, **scope):
    return [each.id for each in Search(warehouse, text).calls(Scope(**scope), outcome, 100)]


def test_a_text_is_found_as_whatever_it_names(warehouse):
    inputs = {"unix": "a\nb\n", "windows": "c\r\nd", "padded": " e ", "json": {"x": 1, "y": 2}}
    labels = {"tenant": "acme, inc", "url": "/?a=1 b=2", "plan": "free"}
    write(
        warehouse,
        [call(id=name, input_hash=hash_input(given)) for name, given in inputs.items()],
        [call(id="traced", trace_id=TRACE, labels=labels), call(id="twice", trace_id="twice")],
    )
    for name, texts in {
        "unix": ["a\nb", "a\nb\n", hash_input("a\nb\n"), " unix\n"],
        "windows": ["c\nd", "c\nd\n"],
        "padded": [" e ", " e \n"],
        "json": ['{"y": 2,\n "x": 1}'],
        "traced": [
            *(TRACE.upper(), "tenant = acme, inc", "url=/?a=1 b=2"),
            *("tenant=acme, inc, plan=free", "plan=free\nurl=/?a=1 b=2"),
        ],
        "twice": ["twice"],
    }.items():
        for text in texts:
            assert found(warehouse, text) == [name], text
            (stored,) = Search(warehouse, text).as_stored()
            assert found(warehouse, stored) == [name], text
    for text in ("a", "plan=free tenant=other", f"={TRACE}", "\0\ud800=\0\ud800", "[" * 50_000):
        assert found(warehouse, text) == []
    assert found(warehouse, "traced", chain="another") == []


def test_a_search_as_stored_has_nothing_private_and_finds_the_same(warehouse, db):
    email, secret, long = "ada@example.com", "hunter2", "word " * 60 + "the end"
    labels = {"user": email, "token": secret, "note": long, "plan": "free"}
    handler = ParseWatch(db=db)
    handler.record(record(id=email, trace_id=email, labels=labels, input=secret))
    handler.record(record(input=secret + "\n", labels={"plan": "free"}))
    assert handler.flush(60)
    for typed, count in {
        email: 1,
        secret: 2,
        f"note={long}": 1,
        f"user={email} token={secret} plan=free": 1,
    }.items():
        stored = Search(warehouse, typed).as_stored()
        assert not any(private in " ".join(stored) for private in (email, secret, "the end"))
        again = [each.id for each in Search(warehouse, *stored).calls(Scope(), None, 100)]
        assert again == found(warehouse, typed) and len(again) == count
    assert Search(warehouse, f"token={secret}3").as_stored() == []


def test_a_search_as_stored_finds_the_same_however_else_its_value_is_used(warehouse, db):
    email, topic = "ada@example.com", "数据结构"
    handler = ParseWatch(db=db)
    for number, given in enumerate(
        [
            record(id="traced", trace_id=email),
            record(id="owner", labels={"plan": email}),
            record(id="user", labels={"plan": "free", "user": email}),
            record(id="plain", trace_id=topic, labels={"topic": topic}),
            record(id="masked", trace_id=topic, labels={"topic": topic}, input=topic),
        ]
    ):
        handler.record(given | {"time": MONDAY + number})
    assert handler.flush(60)
    for typed, ids in {
        email: ["traced"],
        f"user={email}": ["user"],
        f"plan=free user={email}": ["user"],
        topic: ["masked", "plain"],
        f"topic={topic}": ["masked", "plain"],
    }.items():
        stored = Search(warehouse, typed).as_stored()
        again = [each.id for each in Search(warehouse, *stored).calls(Scope(), None, 100)]
        assert again == found(warehouse, typed) == ids, typed


@pytest.mark.parametrize("outcome", ["silent", "failed", "recovered", "first_try"])
def test_a_list_or_search_by_outcome_has_the_calls_that_the_totals_count(warehouse, outcome):
    silent, quoting = bad(ok=True), bad(output='{"ok":true,"findings":[]}')
    kinds = [
        *([silent], [outage(), silent], [silent, bad()]),
        *([good()], [quoting], [bad(), good()], [bad(), silent], [outage()]),
    ]
    names = {"labels": {"tenant": "acme"}, "input_hash": hash_input("text")}
    written = [
        call(*attempts, time=MONDAY + day * DAY + 45 * number, **names)
        for day in range(2)
        for number, attempts in enumerate(kinds)
    ]
    write(warehouse, written)
    listed = [each.id for each in each_call(warehouse, outcome=outcome, newest_first=True)]
    assert len(listed) == warehouse.totals("calls", measures=[outcome])[0][outcome] > 0
    assert found(warehouse, "tenant=acme", outcome) == found(warehouse, "text", outcome) == listed
    if outcome == "silent":
        assert listed == [each.id for each in written[:3] + written[8:11]][::-1]
