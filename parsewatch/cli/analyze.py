"""`analyze`."""

from collections import Counter
from typing import Annotated

import typer

from parsewatch.cli import terminal
from parsewatch.cli.terminal import Db, Json, show
from parsewatch.plurals import counted

Retrain = Annotated[bool, typer.Option("--retrain", help="Train even if little is new.")]


def analyze(retrain: Retrain = False, db: Db = None, as_json: Json = False) -> None:
    """Cluster new signatures into failure types, and train the predictor."""
    from parsewatch.analysis.clustering import cluster
    from parsewatch.analysis.failure_types import failure_types
    from parsewatch.analysis.periods import Period, week_name
    from parsewatch.analysis.predictor.training import train
    from parsewatch.warehouse import Scope
    from parsewatch.warehouse.backfilling import backfill
    from parsewatch.warehouse.recoveries import recount_repaired_retries

    warehouse = terminal.open_warehouse(db)
    recount_repaired_retries(warehouse)
    clustered = cluster(warehouse)
    backfill(warehouse)
    week = Period.week(Period.of(warehouse, Scope()).end)
    types = failure_types(warehouse, week.limit(Scope()))
    states = Counter(each.state for each in types if each.state)
    if not as_json:
        show(f"Clustered {counted(clustered.new_signatures, 'new signature')}.")
        by_state = ", ".join(f"{count:,} {state}" for state, count in states.most_common())
        named = f" in {week_name(week.start)}: {by_state}" if states else ""
        show(f"{counted(states.total(), 'failure type')}{named}.")
    training = train(warehouse, force=retrain)
    if as_json:
        found = {"failure_types": states.total(), "week": week_name(week.start), "states": states}
        terminal.show_json({**vars(clustered), **found, "predictor": training})
    else:
        show(training.describe())
