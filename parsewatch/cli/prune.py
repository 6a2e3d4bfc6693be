"""`prune`."""

import sys
from contextlib import closing
from datetime import UTC, date, datetime, timedelta
from typing import TYPE_CHECKING, Annotated, Any

import typer

from parsewatch.cli import terminal
from parsewatch.cli.doctor import deliver_spool
from parsewatch.cli.terminal import Db, say, show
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
)
from parsewatch.plurals import counted
from parsewatch.settings import ParsewatchError

if TYPE_CHECKING:
    from parsewatch.warehouse import Warehouse
    from parsewatch.warehouse.searching import Wanted


def _age(meaning: str) -> Any:
    return typer.Option(metavar="DAYS", min=0, max=36_500, help=meaning)


def prune(
    text_older_than: Annotated[
        int | None, _age("Remove the outputs and errors of older calls.")
    ] = None,
    calls_older_than: Annotated[int | None, _age("Remove older calls.")] = None,
    text: Text = None,
    json_input: JsonInput = None,
    input_hash: Hash = None,
    labels: Labels = None,
    trace_id: TraceId = None,
    call_id: CallId = None,
    all_text: Annotated[
        bool,
        typer.Option(
            "--all-text", help="Remove every text stored so far that could hold an input."
        ),
    ] = False,
    yes: Annotated[bool, typer.Option("--yes", help="Remove without asking.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would go.")] = False,
    db: Db = None,
) -> None:
    """Remove old text, old calls, or those of an input or label. Trends and failure types stay."""
    wanted = named_calls(text, json_input, input_hash, labels, trace_id, call_id)
    by_age = text_older_than is not None or calls_older_than is not None
    if bool(wanted) + by_age + all_text != 1:
        raise ParsewatchError(
            "Give either an age (--text-older-than, --calls-older-than),"
            f" some calls ({OPTIONS}, --id) or --all-text."
        )
    answer = False if dry_run else yes or None
    if wanted:
        _erase(db, wanted, answer)
    elif all_text:
        _scrub(db, answer)
    else:
        _prune(db, _days_ago(calls_older_than), _days_ago(text_older_than), answer)


def _days_ago(days: int | None) -> date | None:
    return None if days is None else datetime.now(UTC).date() - timedelta(days=days)


def _confirm(calls: int, answer: bool | None) -> None:
    if not calls or answer is False:
        raise typer.Exit
    if not answer and not sys.stdin.isatty():
        raise ParsewatchError("Nothing was removed. Add --yes to go ahead.")
    if not answer:
        typer.confirm("This cannot be undone. Go ahead?", abort=True)


def _prune(
    db: str | None, calls_before: date | None, text_before: date | None, answer: bool | None
) -> None:
    from parsewatch.warehouse.retention import EXAMPLES_KEPT, Pruning

    pruning = Pruning(
        terminal.open_warehouse(db), calls_before=calls_before, text_before=text_before
    )
    calls, texts = pruning.count()
    if calls_before:
        show(f"To remove: {counted(calls, 'call')} from before {calls_before} (UTC).")
    if text_before:
        show(f"To remove: the text of {counted(texts, 'call')} from before {text_before} (UTC).")
    show(f"To keep: all trends, and the last {EXAMPLES_KEPT} examples of each failure type.")
    _confirm(calls + texts, answer)
    with terminal.progress_bar() as progress:
        task = progress.add_task("Pruning", total=calls + texts)
        pruning.run(lambda done: progress.advance(task, done))
    show("Removed.")


def _scrub(db: str | None, answer: bool | None) -> None:
    from parsewatch.warehouse.scrubbing import count_calls, scrub

    deliver_spool(db)  # or its texts would arrive afterwards
    warehouse = terminal.open_warehouse(db)
    calls = count_calls(warehouse)
    show(
        f"To remove: the outputs and errors of {counted(calls, 'call')}, the wording of schemas"
        " and signatures, the predictor's models, and names that may quote an input."
    )
    show("To keep: all calls, trends and failure types.")
    _confirm(calls or 1, answer)  # names and schemas outlive pruned calls
    with terminal.progress_bar() as progress:
        task = progress.add_task("Pruning", total=calls)
        is_off_disk = scrub(warehouse, lambda done: progress.advance(task, done))
    _show_removed(warehouse, is_off_disk)


def _erase(db: str | None, wanted: "Wanted", answer: bool | None) -> None:
    from parsewatch.warehouse.retention import Erasure

    deliver_spool(db)  # or its calls would arrive after the erasure
    warehouse = terminal.open_warehouse(db)
    with closing(Erasure(warehouse, calls_of(wanted, warehouse))) as erasure:
        show(f"To remove: {counted(erasure.count, 'call')} {wanted}.")
        _confirm(erasure.count, answer)
        with terminal.progress_bar() as progress:
            task = progress.add_task("Pruning", total=erasure.count)
            is_off_disk = erasure.run(lambda done: progress.advance(task, done))
    _show_removed(warehouse, is_off_disk)


def _show_removed(warehouse: "Warehouse", is_off_disk: bool) -> None:
    show("Removed.")
    if not is_off_disk:
        command = "VACUUM" if warehouse.path else "VACUUM FULL"
        say(f"Copies may stay in the database's unused space until you run `{command}` on it.")
