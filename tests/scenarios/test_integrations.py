"""The scenarios that need agents, LangGraph or a provider's client."""

import pytest

from tests.scenarios import agents, graphs, more_agents, more_providers, providers
from tests.scenarios.checking import check
from tests.scenarios.truth import scenarios_in

SCENARIOS = scenarios_in(agents, graphs, providers, more_agents, more_providers)


@pytest.mark.parametrize("attached", ["watch", "by_hand"])
@pytest.mark.parametrize("scenario", SCENARIOS, ids=str)
def test_scenario(scenario, attached, shared_warehouse):
    check(scenario, attached, shared_warehouse)
