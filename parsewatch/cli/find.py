"""`find`."""

import sys
from datetime import UTC, datetime
from itertools import islice
from typing import TYPE_CHECKING, Annotated

import typer

from parsewatch.cli import terminal
from parsewatch.cli.terminal import Db, Json, say, show
from parsewatch.cli.wanted import (
    OPTIONS,
    CallId,
    Hash,
    JsonInput,
    Labels,
    Text,
    TraceId,
    calls_of,
    named_calls,
    named_type,
)
from parsewatch.plurals import counted
from parsewatch.settings import ParsewatchError, trace_link

if TYPE_CHECKING:
    from parsewatch.records import Call

Type = Annotated[
    str | None,
    typer.Option("--type", metavar="ID", help="A failure type's id or key. Narrows the others."),
]
Limit = Annotated[
    int | None,
    typer.Option(min=1, help="Show only so many. Default: 20 of a type, 1,000 with a label."),
]

_MOST_OF_A_TYPE, _MOST_WITH_A_LABEL = 20, 1_000
_CALLS_A_READ = 100


def find(
    text: Text = None,
    json_input: JsonInput = None,
    input_hash: Hash = None,
    labels: Labels = None,
    trace_id: TraceId = None,
    call_id: CallId = None,
    type_name: Type = None,
    limit: Limit = None,
    db: Db = None,
    as_json: Json = False,
) -> None:
    """Show the calls of a failure type, an input, a label, a trace or an id, newest first."""
    from parsewatch.warehouse import Scope
    from parsewatch.warehouse.calls import each_call
    from parsewatch.warehouse.failure_types import is_stale

    wanted = named_calls(text, json_input, input_hash, labels, trace_id, call_id)
    if not (wanted or type_name):
        raise ParsewatchError(f"Name the calls with --type, {OPTIONS} or --id.")
    warehouse, scope, of_type = terminal.open_warehouse(db), Scope(), ""
    if type_name is not None:
        type_id = named_type(warehouse, type_name)
        scope, of_type = Scope(types=(type_id,)), f" of type {type_id}"
        limit = limit or _MOST_OF_A_TYPE
        if is_stale(warehouse):
            say("Failures that have no type yet are left out. `parsewatch analyze` sorts them.")
    if wanted:
        found = calls_of(wanted, warehouse, scope)
    else:
        found = each_call(warehouse, scope, newest_first=True, page=_CALLS_A_READ)
    limit = limit or (_MOST_WITH_A_LABEL if labels else sys.maxsize)
    calls = [*islice(found, min(limit, sys.maxsize))]
    if next(found, None):
        say(f"These are the newest {len(calls):,}. A higher --limit shows more.")
    if as_json:
        from parsewatch.collector.record_format import as_record

        terminal.show_json([as_record(call) for call in calls])
        return
    show(f"{counted(len(calls), 'call')}{of_type} {wanted or ''}".rstrip())
    for call in calls:
        _show_call(call)


def _show_call(call: "Call") -> None:
    moment = terminal.utc(datetime.fromtimestamp(call.time, UTC))
    show(f"\n{moment}  {call.chain}  {call.outcome.replace('_', ' ')}  {call.id}")
    if call.trace_id:
        show(f"  trace {trace_link(call.trace_id) or call.trace_id}")
    if call.labels:
        show("  " + terminal.one_line(", ".join(map("=".join, call.labels.items()))))
    for number, attempt in enumerate(call.attempts, 1):
        causes = [f.category + (f" in {f.field}" if f.field else "") for f in attempt.findings]
        judgement = "accepted" if attempt.ok else "repaired" if attempt.repaired else "failed"
        show(f"  {number}. " + ", ".join(filter(None, [attempt.model, judgement, *causes])))
        if attempt.output:
            show(f"     {terminal.one_line(attempt.output)}")
