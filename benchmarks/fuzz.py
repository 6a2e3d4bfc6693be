"""Coverage-guided fuzzing with atheris: `python -m benchmarks.fuzz TARGET -max_total_time=60`."""

import json
import os
import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["parsewatch"]):
    from benchmarks import fuzz_traces
    from parsewatch import diagnosis
    from parsewatch.privacy.masking import Masker

CASES = Path(__file__).parent.parent / "tests" / "diagnosis" / "cases.jsonl"
SEPARATOR = "\x1e"


def diagnose(output, schema, error):
    parser = diagnosis.PARSERS[len(schema) % len(diagnosis.PARSERS)]
    for kind in ("pydantic", parser):
        for given in (None, error):
            result = diagnosis.examine(output, schema, given, parser=kind)
            assert result.ok or result.findings
            for finding in result.findings:
                assert finding.start is None or 0 <= finding.start <= finding.end <= len(output)


def describe_error(output, schema, error):
    described = diagnosis.describe_error(error, output)
    assert diagnosis.describe_error(described, output) == described


def repair(output, schema, error):
    if mended := diagnosis.repair(output, schema):
        assert json.loads(mended.text) == mended.value


def mask(output, schema, error):
    """Any text is masked, and a document that holds it stays JSON with its places in order."""
    masker = Masker(error)
    masked = masker(output, 200)
    assert len(masked.text) <= 200
    place = masked.place(len(output) // 3, len(output) // 2)
    assert place is None or 0 <= place[0] <= place[1] <= len(masked.text)
    for ensure_ascii in (False, True):
        document = json.dumps(
            {schema[:20]: output.split(), "echo": error}, ensure_ascii=ensure_ascii
        )
        json.loads(masker(document, 10**6).text)


TARGETS = {target.__name__: target for target in (diagnose, describe_error, repair, mask)}


def text_seeds():
    for case in map(json.loads, CASES.read_text(encoding="utf-8").splitlines()):
        parts = (case["output"], json.dumps(case["schema"]), case["error"] or "")
        yield SEPARATOR.join(parts).encode()


def main():
    names = [*TARGETS, "traces"]
    if len(sys.argv) < 2 or (name := sys.argv.pop(1)) not in names:
        sys.exit(f"Name a target: {', '.join(names)}")

    def run_on_text(data):
        parts = data.decode(errors="replace").split(SEPARATOR)
        TARGETS[name](*[*parts, "", ""][:3])

    with tempfile.TemporaryDirectory() as corpus, tempfile.TemporaryDirectory() as home:
        os.environ["PARSEWATCH_HOME"] = home
        run, seeds, options = run_on_text, text_seeds(), {}
        if name == "traces":
            run, seeds = fuzz_traces.reader(Path(home, "fuzzed.db")), fuzz_traces.seeds()
            options = {"custom_mutator": fuzz_traces.mutate}
        for number, seed in enumerate(seeds):
            Path(corpus, str(number)).write_bytes(seed)
        atheris.Setup([*sys.argv, corpus], run, **options)
        atheris.Fuzz()


if __name__ == "__main__":
    main()
