"""Ordinary LangChain programs are recorded exactly."""

import pytest

from tests.scenarios import (  # noqa: F401
    agents,
    functions,
    graphs,
    modes,
    more_agents,
    more_providers,
    parsers,
    providers,
    wrappers,
)
from tests.scenarios.checking import check
from tests.scenarios.truth import SCENARIOS


@pytest.mark.parametrize("attached", ["watch", "by_hand"])
@pytest.mark.parametrize("name", SCENARIOS)
def test_scenario(name, attached, shared_warehouse):
    scenario = SCENARIOS[name]
    if not scenario.available:
        pytest.skip(f"needs {scenario.requires}")
    if attached == "by_hand" and name.endswith("_bare"):
        pytest.skip("only watch() sees a parser that is called outside any chain")
    check(scenario, attached, shared_warehouse)
