"""`receive`."""

import os
from typing import Annotated

import typer

from parsewatch.cli import terminal
from parsewatch.cli.terminal import Db, StoreText, say


def receive(
    port: Annotated[int, typer.Option(min=0, max=65_535, help="0 takes any free one.")] = 4318,
    host: Annotated[
        str | None,
        typer.Option(help="Default: 127.0.0.1, or every address if PARSEWATCH_TOKEN is set."),
    ] = None,
    app: Annotated[
        str | None, typer.Option(metavar="NAME", help="Default: the spans' service name.")
    ] = None,
    text: StoreText = True,
    db: Db = None,
) -> None:
    """Take traces over OTLP/HTTP, and record the calls in them."""
    from parsewatch.transfer.traces.serving import serve

    token = os.environ.get("PARSEWATCH_TOKEN", "").strip() or None
    received = serve(db, host=host, port=port, token=token, app=app, store_text=text, say=say)
    for line in received.summary():
        terminal.show(line)
