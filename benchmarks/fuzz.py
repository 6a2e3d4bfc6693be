"""Coverage-guided fuzzing with atheris: `python -m benchmarks.fuzz TARGET -max_total_time=60`."""

import json
import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["parsewatch"]):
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


def main():
    if len(sys.argv) < 2 or sys.argv[1] not in TARGETS:
        sys.exit(f"Name a target: {', '.join(TARGETS)}")
    target = TARGETS[sys.argv.pop(1)]

    def run(data):
        parts = data.decode(errors="replace").split(SEPARATOR)
        target(*[*parts, "", ""][:3])

    with tempfile.TemporaryDirectory() as corpus:
        for number, line in enumerate(CASES.read_text(encoding="utf-8").splitlines()):
            case = json.loads(line)
            parts = (case["output"], json.dumps(case["schema"]), case["error"] or "")
            Path(corpus, str(number)).write_text(SEPARATOR.join(parts), encoding="utf-8")
        atheris.Setup([*sys.argv, corpus], run)
        atheris.Fuzz()


if __name__ == "__main__":
    main()
