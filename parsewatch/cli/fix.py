"""`fix`."""

import sys
from contextlib import redirect_stdout
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from parsewatch.cli import terminal
from parsewatch.cli.terminal import App, Db, Json, say, show
from parsewatch.cli.user_code import Schema, chain_scope, importable, load, only_chain
from parsewatch.plurals import counted
from parsewatch.settings import ParsewatchError

if TYPE_CHECKING:
    from parsewatch.fixes.fixing import Proof

MOST_CALLS = 20_000
_MOST_SHOWN = 10


def _grant(form: str, meaning: str) -> Any:
    return typer.Option(metavar=form, help=f"{meaning} Repeatable.")


def fix(
    name: Annotated[str, typer.Argument(metavar="MODULE:CLASS", help="A pydantic class.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The module to write.")],
    chain: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="The chain to cure. Default: the only one that uses the class."
        ),
    ] = None,
    optional: Annotated[list[str] | None, _grant("FIELD", "Let a field be None.")] = None,
    widen: Annotated[list[str] | None, _grant("FIELD=float|list", "Widen a type.")] = None,
    rename: Annotated[list[str] | None, _grant("FIELD=KEY", "Accept another key.")] = None,
    unit: Annotated[list[str] | None, _grant("FIELD=UNIT", "Name a field's unit.")] = None,
    synonym: Annotated[list[str] | None, _grant("FIELD:WORD=CHOICE", "Map a word.")] = None,
    schema: Schema = None,
    app: App = None,
    db: Db = None,
    as_json: Json = False,
) -> None:
    """Write a drop-in class that cures a chain's failures, and prove it on the stored outputs."""
    from parsewatch.diagnosis.schema.compiled import compile_schema
    from parsewatch.diagnosis.schema.text import schema_name, schema_text
    from parsewatch.fixes import consent
    from parsewatch.fixes.fixing import write_fix
    from parsewatch.fixes.stored import stored_for
    from parsewatch.fixes.writing import patches_in

    terminal.stop_remote_tracing()
    warehouse = terminal.open_warehouse(db)
    with redirect_stdout(sys.stderr):  # the user's code may print
        original, dotted = _original(name), importable(name)
        replaced = _replaced_by(out, dotted)
        text = schema_text(original)
        if chain is None:
            chain = only_chain(warehouse, app, schema or schema_name(text))
        scope = chain_scope(warehouse, app, chain, schema)
        grants = zip(consent.FORMS, (optional, widen, rename, unit, synonym), strict=True)
        granted = [
            consent.granted(option, value, compile_schema(text))
            for option, values in grants
            for value in values or ()
        ]
        calls = stored_for(warehouse, scope, text).calls
        written = write_fix(original, dotted, islice(calls, MOST_CALLS), granted)
    proof = written.proof
    if not (proof.failures or proof.good):
        raise ParsewatchError(f"Nothing was checked: no output of {chain!r} could be run.")
    if not proof.changed:
        out.write_text(written.source, encoding="utf-8")
    if as_json:
        terminal.show_json(proof)
        if proof.is_useless:
            say(_no_cure(proof, out))
    else:
        _show(proof, out)
    if proof.changed:
        say(f"{out} was not written, since it would change good outputs.")
        raise typer.Exit(1)
    if dropped := [each for each in patches_in(replaced) if each not in proof.patches]:
        say(f"{out} no longer has {', '.join(dropped)}. Repeat your options on each run.")
    if proof.is_useless:
        raise typer.Exit(1)


def _original(name: str) -> Any:
    from pydantic import BaseModel

    from parsewatch.fixes.classes import fix_of

    original = load(name)
    if not (isinstance(original, type) and issubclass(original, BaseModel)):
        raise ParsewatchError(f"{name} is no class of pydantic 2, which `fix` needs.")
    if fix_of(original):
        raise ParsewatchError(f"{name} is a fix already. Name the original class.")
    return original


def _replaced_by(out: Path, name: str) -> str:
    """The file's present text. Only an earlier fix may be written over."""
    from parsewatch.fixes.writing import SIGNATURE

    text = out.read_text("utf-8", errors="replace") if out.is_file() else ""
    if text and SIGNATURE not in text:
        raise ParsewatchError(f"{out} exists, and `fix` did not write it. Give --out another file.")
    if out.stem == name.partition(":")[0]:
        raise ParsewatchError(f"{out} would import {name} from itself. Give --out another file.")
    terminal.require_folder_of(out)
    return text


def _no_cure(proof: "Proof", out: Path) -> str:
    verdict = f"This fixes nothing: 0 of {counted(proof.failures, 'failed call')} now parse."
    if proof.offers:
        best = proof.offers[0]
        step = f"To cure {best.gain:,}, run it again with: {best.options}"
    else:
        step = "There is no option to suggest. `parsewatch types --json` has a fix for each type."
    return f"{verdict} Do not ship {out}.\n{step}"


def _show_cures(proof: "Proof", out: Path) -> None:
    if not proof.changed:
        show(f"Wrote {out}, with repair and {counted(len(proof.patches), 'patch', 'patches')}.")
    if proof.failures:
        expected = ""
        if proof.forecast_interval:
            low, high = proof.forecast_interval
            expected = (
                f" Expect about {proof.forecast:.0%} of new ones to ({low:.0%} to {high:.0%})."
            )
        show(f"{proof.cured:,} of {counted(proof.failures, 'failed call')} now parse.{expected}")
        if proof.cured_by_class < proof.cured:
            show(
                "For that, use its `parse` in place of your parser."
                f" Its class alone cures {proof.cured_by_class:,}."
            )
    else:
        show("No failed call is stored, so there was nothing to cure.")


def _show(proof: "Proof", out: Path) -> None:
    from parsewatch.fixes.patches import ANY_CHOICE

    if proof.is_useless:
        show(_no_cure(proof, out))
    else:
        _show_cures(proof, out)
    if proof.good:
        show(f"{proof.changed:,} of {counted(proof.good, 'good output')} changed.")
    else:
        show("No good output could be run, so none was checked for a change.")
    if proof.rejected:
        show(
            f"It rejects {counted(proof.rejected, 'output')} that the chain accepted, as the"
            " original does. If the chain has a fix or its own parser, `replay` lists them."
        )
    _table(["Left", "Calls"], [(each.cause, each.calls) for each in proof.left])
    _table(["With your word", "Would cure"], [(each.options, each.gain) for each in proof.offers])
    if proof.offers:
        show("Such a cure may hold a wrong value, so read some of those calls first.")
    if any(ANY_CHOICE in each.options for each in proof.offers[:_MOST_SHOWN]):
        show(f"In place of {ANY_CHOICE}, put the choice that the word stands for.")
    if proof.silent:
        silent = counted(proof.silent, "silent failure")
        show(f"\nThe original accepts {silent}, and so does the fix. `heal` retries those.")
    if proof.unchecked:
        outputs = counted(proof.unchecked, "output")
        show(f"\nNot checked: {outputs}, cut, masked, or accepted by another class or a fix.")


def _table(headings: list[str], rows: list[tuple[str, int]]) -> None:
    if rows:
        show()
        terminal.show_table(headings, rows[:_MOST_SHOWN])
    if len(rows) > _MOST_SHOWN:
        show(f"--json has {len(rows) - _MOST_SHOWN:,} more.")
