import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from parsewatch.analysis import clustering
from parsewatch.analysis.clustering import cluster, needs_clustering, new_types
from parsewatch.analysis.failure_types import failure_types
from parsewatch.warehouse import Scope, Warehouse
from parsewatch.warehouse.failure_types import Signature, assign_types, read_signatures
from tests.analysis import known_causes
from tests.analysis.histories import agreement, calls, import_records, write
from tests.support import bad, outage

UNIT, CONSTRAINT = "value.unit_in_number", "value.constraint"


def signature(category, field="", shape="", detail="", schema="Course", evidence=""):
    return Signature(0, schema, category, field, shape, detail, evidence, None)


def message(text, field="code", **more):
    return signature(CONSTRAINT, field, "validator", text, **more)


def grouping(*signatures, counts=None):
    """A letter for each signature, the same for those of one type."""
    types = new_types([s._replace(id=n) for n, s in enumerate(signatures)], counts or {})
    order = list(dict.fromkeys(types[n] for n in range(len(signatures))))
    return "".join(chr(97 + order.index(types[n])) for n in range(len(signatures)))


def words(count, alphabet="bdfghklmnp"):
    chance = random.Random(0)
    return ["".join(chance.choices(alphabet, k=chance.randint(3, 4))) for _ in range(count)]


@pytest.mark.parametrize("runs", [1, 6])
def test_thirty_known_causes_are_found(tmp_path, runs):
    warehouse, records = Warehouse(tmp_path / "mix.db"), list(known_causes.mix(900, seed=runs))
    for part in range(runs):
        import_records(warehouse, records[part::runs])
        cluster(warehouse)
    assert agreement(warehouse) >= 0.95


def test_one_category_splits_by_fix_and_joins_across_schemas():
    escapes = [("latex", "A"), ("markdown", "A"), ("latex", "B")]
    found = [signature("syntax.bad_escape", "", shape, schema=s) for shape, s in escapes]
    assert grouping(*found) == "aba"


def test_a_unit_joins_siblings_but_a_stray_one_does_not():
    units = [("lab", "学时"), ("theory", "学时"), ("credit", "学分"), ("credit", "学时")]
    found = [signature(UNIT, field, "suffix", unit) for field, unit in units]
    elsewhere = signature(UNIT, "lab", "suffix", "学时", schema="Other")
    assert grouping(*found, elsewhere, counts={2: 50}) == "aabbc"


def test_fields_stay_apart_unless_numbered():
    fields = ["answer_1", "answer_22", "name"]
    assert grouping(*(signature("shape.missing_field", field) for field in fields)) == "aab"


@pytest.mark.parametrize(
    "messages",
    [
        [f"must be {rule}" for rule in ("positive", "even", "unique", "sorted", "short", "a URL")],
        [f"必须是{rule}" for rule in ("大写字母", "偶数", "工作日", "有效网址", "整数", "中文")],
        ["name must be uppercase", "name must be lowercase", "必须是大写字母", "必须是小写字母"],
        ["must be > #", "must be < #", "!!!", "???"],
    ],
)
def test_rules_that_sound_alike_stay_apart(messages):
    assert len(set(grouping(*map(message, messages)))) == len(messages)


def test_one_validator_on_several_fields_is_one_type():
    shared = [message(f"{field} may not be blank", field) for field in ("title", "first_name")]
    assert grouping(*shared, message("title is too loud", "title")) == "aab"


def test_values_in_messages_do_not_split_a_rule():
    quoted = [message(f"no such tag '{word}'") for word in words(2)]
    pieces = [message(f"bad prefix {w}", evidence=f'"{w}101"') for w in words(2)]
    assert grouping(*quoted, *pieces) == "aabb"


def test_unmarked_values_show_by_their_variety():
    english = [message(f"the warehouse at {word} has no stock") for word in words(8)]
    chinese = [
        message(f"城市{word}不在范围")
        for word in words(40, "北京上海广州深圳杭苏南宁成都武汉西安长沙")
    ]
    assert grouping(*english, *chinese, message("is too long")) == "a" * 8 + "b" * 40 + "c"


def test_a_flood_of_messages_is_one_type_of_few_signatures(warehouse):
    flood = [
        bad(CONSTRAINT, "code", "validator", f"unknown supplier {word} in the order")
        for word in words(600)
    ]
    write(warehouse, [call for attempt in flood for call in calls(1, attempt)])
    (found,) = failure_types(warehouse, Scope())
    assert found.count == 600
    assert "unknown supplier" in found.title
    assert len(read_signatures(warehouse)) <= 101


def test_ids_stay_when_new_data_links_two_types(warehouse):
    write(
        warehouse, calls(3, bad(UNIT, "lab", detail="h")), calls(2, bad(UNIT, "talk", detail="m"))
    )
    before = {each.fields: each.id for each in failure_types(warehouse, Scope())}
    write(
        warehouse, calls(9, bad(UNIT, "talk", detail="h")), calls(99, bad("response.empty", None))
    )
    after = {each.fields: (each.id, each.count) for each in failure_types(warehouse, Scope())}
    assert after == {("lab",): (before["lab",], 3), ("talk",): (before["talk",], 11), (): (3, 99)}


def test_every_signature_gets_a_type_and_only_those_with_calls_are_listed(warehouse):
    write(warehouse, calls(1, outage(), bad(), bad("response.empty", None)), clustered=False)
    assert needs_clustering(warehouse)
    assert cluster(warehouse).new_types == 3
    assert not needs_clustering(warehouse)
    assert cluster(warehouse).new_signatures == 0
    assert [each.category for each in failure_types(warehouse, Scope())] == [UNIT]


def test_jobs_at_once_assign_each_signature_once(warehouse, db):
    write(warehouse, *(calls(1, bad(field=word)) for word in set(words(30))), clustered=False)
    with ThreadPoolExecutor(4) as threads:
        done = list(threads.map(lambda _: cluster(Warehouse(db)), range(4)))
    types = sorted(each.type for each in read_signatures(warehouse))
    assert types == list(range(1, sum(each.new_types for each in done) + 1))


def test_a_job_that_was_overtaken_starts_over(warehouse, monkeypatch):
    write(warehouse, calls(1, bad(field="a")), calls(5, bad(field="b")), clustered=False)

    def overtaken(*arguments):
        monkeypatch.setattr(clustering, "new_types", new_types)
        assign_types(warehouse, {1: 1}, 0)
        return new_types(*arguments)

    monkeypatch.setattr(clustering, "new_types", overtaken)
    assert cluster(warehouse).new_signatures == 1
    assert [each.type for each in read_signatures(warehouse)] == [1, 2]
