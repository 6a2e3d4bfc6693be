from datetime import UTC, datetime, time

from parsewatch.analysis.attention import headline
from parsewatch.analysis.failure_types import failure_types
from parsewatch.analysis.statuses import set_status
from parsewatch.warehouse import Scope
from tests.analysis.histories import calls, monday, week, write
from tests.support import bad


def said(warehouse, number):
    (found,) = failure_types(warehouse, week(number))
    return headline(found)


def test_a_type_has_one_word_through_its_life(warehouse):
    write(warehouse, *(calls(20, week=n) + calls(5 * (n < 3), bad(), week=n) for n in range(4)))
    word, why = said(warehouse, 1)
    assert (word, why.count("20.0% of its chains' calls (5 of 25)")) == ("new", 2)
    assert said(warehouse, 2)[0] == "ongoing"
    set_status(warehouse, 1, "resolved", time=datetime.combine(monday(3), time(), UTC))
    word, why = said(warehouse, 2)
    assert (word, "None in 20 calls since" in why) == ("resolved", True)
    write(warehouse, calls(9, bad(), week=4))
    assert said(warehouse, 4)[0] == "regressed"


def test_a_chain_in_which_it_is_muted_does_not_give_the_word(warehouse):
    steady = (calls(20, week=n) + calls(5, bad(), week=n) for n in range(3))
    noisy = (calls(50, *[bad()] * (n == 2), week=n, chain="noisy") for n in range(3))
    write(warehouse, *steady, *noisy)
    assert said(warehouse, 2)[0] == "rising"
    set_status(warehouse, 1, "muted", Scope(chain="noisy"))
    assert said(warehouse, 2)[0] == "ongoing"
