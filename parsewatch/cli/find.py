"""`find`, and the options that name an input."""

import json
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated

import typer

from parsewatch.cli import terminal
from parsewatch.cli.terminal import Db, Json, say, show
from parsewatch.plurals import counted
from parsewatch.settings import ParsewatchError

if TYPE_CHECKING:
    from parsewatch.records import Call
    from parsewatch.warehouse import Warehouse

Text = Annotated[str | None, typer.Option("--input", metavar="TEXT", help="An input's text.")]
JsonInput = Annotated[
    str | None, typer.Option("--json-input", metavar="JSON", help="Variables or messages.")
]
Hash = Annotated[str | None, typer.Option("--hash", metavar="H", help="A stored input hash.")]


def named_hash(text: str | None, json_input: str | None, given: str | None) -> str | None:
    from parsewatch.privacy import hash_input

    if [text, json_input, given].count(None) < 2:
        raise ParsewatchError("Give only one of --input, --json-input and --hash.")
    if json_input is not None:
        try:
            return hash_input(json.loads(json_input))
        except (ValueError, RecursionError) as error:
            raise ParsewatchError(f"--json-input is not JSON: {error}") from None
    return hash_input(text) if text is not None else given and given.strip()


def warn_of_other_keys(warehouse: "Warehouse") -> None:
    from parsewatch.privacy.hashing import hash_key

    own = hash_key().id
    by_key = warehouse.totals("calls", by=["hash_key_id"], measures=["calls"])
    if others := [row for row in by_key if row["hash_key_id"] not in ("", own)]:
        say(
            f"This host's hash key ({own}) cannot find the inputs of"
            f" {counted(sum(row['calls'] for row in others), 'call')}, hashed with a different key"
            f" ({', '.join(row['hash_key_id'] for row in others)}). Set PARSEWATCH_HASH_KEY to it."
        )


def find(
    text: Text = None,
    json_input: JsonInput = None,
    input_hash: Hash = None,
    db: Db = None,
    as_json: Json = False,
) -> None:
    """Show the calls made for an input, newest first."""
    from parsewatch.warehouse.calls import calls_for_input

    wanted = named_hash(text, json_input, input_hash)
    if not wanted:
        raise ParsewatchError("Name the input with --input, --json-input or --hash.")
    warehouse = terminal.open_warehouse(db)
    calls = calls_for_input(warehouse, wanted)
    if input_hash is None:
        warn_of_other_keys(warehouse)
    if as_json:
        from parsewatch.collector.record_format import as_record

        terminal.show_json([as_record(call) for call in calls])
        return
    show(f"{counted(len(calls), 'call')} with the input hash {wanted}")
    for call in calls:
        _show_call(call)


def _show_call(call: "Call") -> None:
    moment = terminal.utc(datetime.fromtimestamp(call.time, UTC))
    show(f"\n{moment}  {call.chain}  {call.outcome.replace('_', ' ')}  {call.id}")
    for number, attempt in enumerate(call.attempts, 1):
        causes = [f.category + (f" in {f.field}" if f.field else "") for f in attempt.findings]
        judgement = "accepted" if attempt.ok else "repaired" if attempt.repaired else "failed"
        show(f"  {number}. " + ", ".join(filter(None, [attempt.model, judgement, *causes])))
        if attempt.output:
            show(f"     {terminal.one_line(attempt.output)}")
