"""What code that retries on its own, such as `heal`, and a source tell each other."""

from typing import Any, Protocol, runtime_checkable

HEAL_ATTEMPT_TAG = "heal:attempt:"
"""The tag of each request's run, followed by the attempt's number."""
HEAL_PARSE_TAG = "heal:parse"
"""The tag of the run that parses a response, or the arguments of its tool call."""
HEAL_REPAIR_TAG = "heal:repair"
"""The tag of the run that parses a locally repaired output."""


@runtime_checkable
class NamesChains(Protocol):
    def recorded_chain(self, run_id: Any) -> str | None:
        """The name under which calls beneath an open run are recorded, if the user gave one."""
