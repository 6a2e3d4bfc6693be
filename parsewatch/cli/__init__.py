"""The `parsewatch` command. Each command imports what it needs when it runs."""

import sys

import typer

from parsewatch.cli import (
    analyze,
    check,
    dashboard,
    demo,
    doctor,
    find,
    fix,
    prune,
    receive,
    replay,
    report,
    statuses,
    transfer,
)
from parsewatch.cli.terminal import say
from parsewatch.distribution import needs_full
from parsewatch.settings import ParsewatchError, visiting

app = typer.Typer(
    help="See why LLM output fails to parse, what retries cost, and whether a fix worked.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for _command in (
    needs_full(demo.demo),
    needs_full(dashboard.dashboard),
    needs_full(analyze.analyze),
    needs_full(report.report),
    needs_full(check.check),
    needs_full(statuses.types),
    needs_full(statuses.resolve),
    needs_full(statuses.mute),
    needs_full(statuses.reopen),
    find.find,
    fix.fix,
    replay.replay,
    transfer.import_,
    needs_full(receive.receive),
    transfer.export,
    prune.prune,
    doctor.doctor,
):
    app.command(_command.__name__.rstrip("_"))(_command)


@app.callback()
def _before_command(context: typer.Context) -> None:
    if context.invoked_subcommand not in ("demo", "import", "receive"):
        context.with_resource(visiting())


def main() -> None:
    """Exit with 1 for what a command found, and with 2 where it could not do its job."""
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8", errors="replace")  # type: ignore[union-attr]
    try:
        app(prog_name="parsewatch")
    except (ParsewatchError, OSError) as error:
        say(f"Error: {error}")
        sys.exit(2)
