"""`doctor`."""

from typing import Annotated

import typer

from parsewatch.cli import terminal
from parsewatch.cli.terminal import Db, Json, show
from parsewatch.plurals import counted

_DELIVERY_SECONDS = 600


def deliver_spool(db: str | None) -> bool:
    from parsewatch.collector.recorder import Recorder

    with terminal.open_warehouse(db).reading():  # an outage is an error, not a long wait
        pass
    return Recorder(db=db).flush(_DELIVERY_SECONDS)


def doctor(
    deliver: Annotated[
        bool, typer.Option("--deliver", help="First deliver what waits in this host's spool.")
    ] = False,
    db: Db = None,
    as_json: Json = False,
) -> None:
    """Check the connection, schema, size, spool, drops and hash keys. Exits with 1 on a problem."""
    from rich.filesize import decimal

    from parsewatch.collector.health import check_health

    if deliver:
        deliver_spool(db)
    state = check_health(db)
    if as_json:
        terminal.show_json(state)
        raise typer.Exit(1 if state.problems else 0)
    facts = {"Warehouse": state.warehouse, "Connection": "failed" if state.error else "ok"}
    if not state.error:
        facts |= {
            "Schema version": str(state.schema_version),
            "Calls": f"{state.calls:,}",
            "Last call": terminal.utc(state.last_call) if state.last_call else "none yet",
            "Size": decimal(state.size_bytes),
            "Growth": f"{state.calls_a_day:,.0f} calls a day, {decimal(state.growth_bytes_a_day)}",
        }
    waiting = f"{counted(state.spool_files, 'file')}, {decimal(state.spool_bytes)}"
    keys = [f"{key} ({counted(calls, 'call')})" for key, calls in state.hash_keys.items()]
    facts |= {
        "Spool": f"{waiting if state.spool_files else 'empty'} ({state.spool_folder})",
        "Dropped": "; ".join(f"{n:,}: {reason}" for reason, n in state.drops.items()) or "none",
        "Hash key here": state.hash_key_id,
        "Hash keys seen": ", ".join(keys) or "none",
    }
    for name, value in facts.items():
        show(f"{name:<16}{value}")
    show("\n" + "\n".join(state.problems or ["No problems found."]))
    raise typer.Exit(1 if state.problems else 0)
