"""`demo`."""

import shlex
from typing import Annotated

import typer

from parsewatch.cli import terminal
from parsewatch.cli.dashboard import Port, dashboard
from parsewatch.cli.terminal import say, show
from parsewatch.settings import ParsewatchError, home


def demo(
    serve: Annotated[bool, typer.Option(help="Open the dashboard afterwards.")] = True,
    port: Port = None,
    db: Annotated[
        str | None,
        typer.Option(
            metavar="URL", help="An empty warehouse. Default: demo.db in the data folder."
        ),
    ] = None,
) -> None:
    """Fill a warehouse of its own from a simulated model, analyse it and open the dashboard."""
    terminal.stop_remote_tracing()
    from parsewatch.cli.analyze import analyze
    from parsewatch.cli.demo.play import APP, CALLS, play
    from parsewatch.cli.doctor import deliver_spool
    from parsewatch.warehouse import Warehouse, properties, retention

    db = db or str(home() / "demo.db")
    warehouse = Warehouse(db)
    simulated = properties.is_simulated(warehouse)
    deliver_spool(db)  # what an interrupted demo left
    apps = {row["app"] for row in warehouse.totals("calls", by=["app"], measures=["calls"])}
    if apps and (apps != {APP} or not simulated):
        raise ParsewatchError(f"{warehouse.name} holds real calls. Give the demo another --db.")
    retention.clear(warehouse)
    properties.mark_simulated(warehouse)
    say("Running three LangChain chains against a simulated model, for twelve simulated weeks.")
    with terminal.progress_bar() as progress:
        task = progress.add_task("Recording", total=CALLS)
        play(db, lambda: progress.advance(task))
    analyze(db=db)
    show(f"The demo's warehouse is {warehouse.name}. Try:")
    for command in ("check", "report", "dashboard"):
        show(f"  parsewatch {command} --db {shlex.quote(warehouse.name)}")
    if serve:
        dashboard(db=db, port=port)
