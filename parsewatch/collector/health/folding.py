"""Which names were recently counted as `(other)`, where, and what to do about it."""

from collections import Counter
from typing import NamedTuple

from parsewatch.collector.health.state import Health
from parsewatch.plurals import counted
from parsewatch.warehouse import Scope, Warehouse, health

_CHAINS_NAMED = 3


class _Kind(NamedTuple):
    names: str
    fix: str
    noun: str = "call"
    is_problem: bool = True


_KINDS = {
    "app": _Kind("apps", "Give `app` one fixed name, with no host or id in it."),
    "chain": _Kind("chains", "Keep ids and other changing values out of run names."),
    "model": _Kind("models", "Keep changing values out of the model's name."),
    "prompt_version": _Kind(
        "prompt versions",
        "Pass changing text as a template's variable, or set `prompt_version` yourself.",
    ),
    "schema_digest": _Kind("schemas", "Keep what changes from call to call out of the schema."),
    "hash_key_id": _Kind("hash keys", "Give every host the same PARSEWATCH_HASH_KEY."),
    "field": _Kind(
        "failing fields",
        "If keys are data, declare them as a mapping and not as fields.",
        "finding",
    ),
    "detail": _Kind(
        "error messages", "Keep values out of validators' messages.", "finding", is_problem=False
    ),
    "temperature": _Kind(
        "temperatures", "Retry with a few fixed ones.", "attempt", is_problem=False
    ),
    "mechanism": _Kind(
        "retry mechanisms", "Give `mechanism` a fixed name.", "attempt", is_problem=False
    ),
}


def check_folding(state: Health, warehouse: Warehouse, recent: Scope) -> None:
    if calls := health.overflowed(warehouse, recent):
        state.notes.append(
            f"parsewatch 0.1.0 had run out of slices, and counted {counted(calls, 'call')} of the"
            " last week as `(other)`. New calls have their names. To give these theirs, `export`"
            " them and `import` them into a new warehouse."
        )
    for column, kind in _KINDS.items():
        if by_chain := Counter(health.folded(warehouse, recent, column)):
            state.folded[column] = by_chain.total()
            chains = [f"`{chain}`" for chain, _ in by_chain.most_common(_CHAINS_NAMED)]
            more = len(by_chain) - len(chains)
            where = ", ".join(chains) + f" and {more:,} more" * bool(more)
            (state.problems if kind.is_problem else state.notes).append(
                f"There were too many new {kind.names} to tell apart, so in the last week"
                f" {counted(by_chain.total(), kind.noun)} went under `(other)`"
                f"{'' if column == 'chain' else f', in {where}'}. {kind.fix}"
                " The limits start again each Monday."
            )
