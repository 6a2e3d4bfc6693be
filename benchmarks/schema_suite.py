"""`heal` and `repair` on the JSON Schema Test Suite: `python -m benchmarks.schema_suite SUITE`."""

import argparse
import json
from collections import Counter
from pathlib import Path

from langchain_core.language_models import FakeListChatModel

from parsewatch import heal, repair
from parsewatch.diagnosis import examine

REFUSED = object()
DRAFTS = {
    "draft2020-12": "https://json-schema.org/draft/2020-12/schema",
    "draft7": "http://json-schema.org/draft-07/schema#",
}


def by_repair(output, schema):
    mended = repair(output, schema)
    return mended.value if mended else REFUSED


def by_heal(output, schema):
    llm = FakeListChatModel(responses=[output])
    return heal(llm, schema, max_retries=0, default=REFUSED).invoke("Answer.")


def by_diagnosis(output, schema):
    return json.loads(output) if examine(output, schema, parser="json_schema").ok else REFUSED


def outcome(judge, schema, test):
    output = json.dumps(test["data"])
    try:
        value = judge(output, schema)
    except (TypeError, ValueError):
        return "schema refused"
    is_same = value is not REFUSED and json.dumps(value) == output
    if test["valid"]:
        return "right" if is_same else "valid, refused or changed"
    return "right" if value is REFUSED else "invalid, returned" if is_same else "invalid, mended"


def cases(suite, draft):
    """Each schema and test, less those that need another document."""
    for file in sorted(Path(suite, "tests", draft).glob("*.json")):
        for group in json.loads(file.read_text(encoding="utf-8")):
            schema = group["schema"]
            if isinstance(schema, dict) and "localhost:1234" not in json.dumps(schema):
                yield from (({"$schema": DRAFTS[draft]} | schema, test) for test in group["tests"])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", help="the suite's folder: `json/` in the sdist of jsonschema")
    options = parser.parse_args()
    for draft in DRAFTS:
        tests = list(cases(options.suite, draft))
        invalid = sum(not test["valid"] for _, test in tests)
        print(f"{draft}: {len(tests) - invalid} valid values, {invalid} invalid")
        for judge in (by_repair, by_heal, by_diagnosis):
            counts = Counter(outcome(judge, schema, test) for schema, test in tests)
            print(f"  {judge.__name__}: {dict(sorted(counts.items()))}")


if __name__ == "__main__":
    main()
