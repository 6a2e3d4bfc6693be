"""`doctor`."""

from contextlib import closing
from typing import Annotated

import typer

from parsewatch.cli import terminal
from parsewatch.cli.terminal import Db, Json, show
from parsewatch.plurals import counted
from parsewatch.settings import ParsewatchError, warehouse_url


def deliver_spool(db: str | None, name: str | None = None) -> None:
    """Deliver the warehouse's own spool, or the one of that name."""
    from parsewatch.collector import spool
    from parsewatch.collector.delivery import Delivery
    from parsewatch.collector.losses import Losses
    from parsewatch.collector.sampling import Sampler

    url = warehouse_url(db)
    disk = spool.Spool(url)
    if name is not None:
        spools = {each.folder.name: each for each in spool.all_spools()}
        if name not in spools:
            raise ParsewatchError("This host has no such spool. `parsewatch doctor` names them.")
        disk = spools[name]
    with closing(Delivery(url, disk, Sampler(), Losses())) as delivery:
        delivery.deliver_now()


def doctor(
    deliver: Annotated[
        bool, typer.Option("--deliver", help="First deliver what waits in this host's spool.")
    ] = False,
    deliver_from: Annotated[
        str | None,
        typer.Option(metavar="SPOOL", help="First deliver what waits for another address."),
    ] = None,
    db: Db = None,
    as_json: Json = False,
) -> None:
    """Check the connection, arrivals, spools, drops, limits and keys. Exits with 1 on a problem."""
    from rich.filesize import decimal

    from parsewatch.collector.health import check_health

    if deliver_from is not None:
        deliver_spool(db, deliver_from)
    if deliver:
        deliver_spool(db)
    state = check_health(db, wait=True)
    if as_json:
        terminal.show_json(state)
        raise typer.Exit(1 if state.problems else 0)
    facts = {"Warehouse": state.warehouse, "Connection": "failed" if state.error else "ok"}
    if not state.error:
        facts |= {
            "Schema version": str(state.schema_version),
            "Calls": state.calls_listed,
            "Last call": terminal.utc(state.last_call) if state.last_call else "none yet",
            "Size": decimal(state.size_bytes),
            "Growth": f"{counted(round(state.calls_a_day), 'call')} a day, "
            + decimal(state.growth_bytes_a_day),
        }
    waiting = f"{counted(state.spool_calls, 'call')} in {counted(state.spool_files, 'file')}"
    waiting += f", {decimal(state.spool_bytes)}"
    drops = "; ".join(f"{n:,}: {reason}" for reason, n in state.drops.items())
    facts |= {
        "Spool": f"{waiting if state.spool_files else 'empty'} ({state.spool_folder})",
        "Dropped": drops or ("unknown" if state.error else "none"),
        "Hash key here": state.hash_key_id,
        "Hash keys seen": "unknown" if state.error else state.hash_keys_listed,
    }
    for name, value in facts.items():
        show(f"{name:<16}{value}")
    for number, coverage in enumerate(state.coverage):
        show(f"{'' if number else 'Coverage':<16}{coverage}")
    show("\n" + "\n".join([*(state.problems or [state.summary]), *state.notes]))
    raise typer.Exit(1 if state.problems else 0)
