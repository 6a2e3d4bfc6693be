"""`dashboard`."""

from typing import Annotated

import typer

from parsewatch.cli.terminal import Db, say

Port = Annotated[
    int | None, typer.Option(min=1, max=65_535, help="Default: the first free one from 8501.")
]


def dashboard(
    port: Port = None,
    host: Annotated[
        str, typer.Option(help="Any other address needs OIDC login, or --behind-proxy.")
    ] = "127.0.0.1",
    behind_proxy: Annotated[
        bool, typer.Option("--behind-proxy", help="An authenticating proxy stands in front.")
    ] = False,
    login: Annotated[
        bool,
        typer.Option("--login", help="Require OIDC login, also on loopback or behind a proxy."),
    ] = False,
    db: Db = None,
) -> None:
    """Serve the dashboard."""
    from parsewatch.dashboard.server import serve

    serve(db, host=host, port=port, behind_proxy=behind_proxy, login=login, announce=say)
