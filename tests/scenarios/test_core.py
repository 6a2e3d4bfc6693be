"""The scenarios that need nothing but langchain-core. CI also runs them on its oldest version."""

import pytest

from tests.scenarios import functions, modes, parsers, wrappers
from tests.scenarios.checking import check
from tests.scenarios.truth import scenarios_in


@pytest.mark.parametrize("attached", ["watch", "by_hand"])
@pytest.mark.parametrize("scenario", scenarios_in(parsers, modes, functions, wrappers), ids=str)
def test_scenario(scenario, attached, shared_warehouse):
    check(scenario, attached, shared_warehouse)
