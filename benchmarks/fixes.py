"""What `fix` cures: `python -m benchmarks.fixes REPLIES DOCUMENTS [--splits N] [--show N]`.

A fix is learnt on a random half of each chain's calls, and judged on the other half.
"""

import argparse
import random
import sys
import types
from collections import Counter, defaultdict
from statistics import mean

from benchmarks import replies
from benchmarks.alterations import alteration
from parsewatch.diagnosis import examine, repair
from parsewatch.fixes.fixing import write_fix
from parsewatch.fixes.parsing import read_as_parser
from parsewatch.fixes.patches import Synonym
from parsewatch.records import Attempt, Call


def chains_of(records, parser):
    """Each chain's class, with its calls as that class and parser judge them."""
    outputs, schemas = defaultdict(list), {}
    for chain, schema, output in records:
        outputs[chain].append(output)
        schemas.setdefault(chain, schema)
    for chain, schema in schemas.items():
        cls = replies.model_for(schema | {"title": "Answer"})
        yield cls, [_call(cls, output, parser) for output in outputs[chain]]


def _call(cls, output, parser):
    _, error = tried(read_as_parser, cls, output, parser)
    found = examine(output, cls, error, parser=parser, ok=error is None)
    attempt = Attempt(found.ok, output=output, findings=found.findings)
    return Call(id="", time=0, chain="", attempts=(attempt,), parser=parser)


def tried(parse, *arguments):
    try:
        return parse(*arguments), None
    except ValueError as error:
        return None, error


def learn(cls, calls, *, consents):
    """The written `parse`, and its proof. A synonym needs a person, so none is granted."""
    sys.modules["schemas"] = types.SimpleNamespace(Answer=cls)
    written = write_fix(cls, "schemas:Answer", calls)
    if consents:
        asked = {patch for needs in written.needs if needs for patch in needs.consent}
        granted = [patch for patch in asked if not isinstance(patch, Synonym)]
        written = write_fix(cls, "schemas:Answer", calls, granted)
    module = {"__name__": "fixed"}
    exec(written.source, module)
    return module["parse"], written.proof


def judge(cls, parse, calls, cures):
    counts = Counter()
    for call in calls:
        text, is_accepted = call.attempts[0].output, call.attempts[0].ok
        answer, _ = tried(parse, text)
        if is_accepted:
            counts["accepted"] += 1
            before = read_as_parser(cls, text, call.parser)
            counts["changed"] += answer is None or repr(answer) != repr(before)
            continue
        is_repaired = repair(text, cls) is not None
        counts.update(failed=1, cured=answer is not None, repair=is_repaired)
        counts["repair alone"] += is_repaired and answer is None
        if answer is not None:
            categories = {each.category for each in call.attempts[0].findings}
            counts["cut-off cured"] += "response.truncated" in categories
            counts["altered"] += bool(alteration(text, answer.model_dump(mode="json")))
            cures += [] if is_repaired else [(call.attempts[0], answer)]
    return counts


def measure(title, chains, options, *, consents):
    total, misses, cures, shares, covered = Counter(), [], [], [], 0
    for seed in range(options.splits):
        split = Counter()
        for cls, calls in chains:
            calls = random.Random(seed).sample(calls, len(calls))
            # Accepted outputs teach nothing, and are judged in the first split only.
            first, rest = calls[::2], calls[1::2]
            failed = [call for call in first if not call.attempts[0].ok]
            parse, proof = learn(cls, failed or first[:1], consents=consents)
            judged = [call for call in rest if not (seed and call.attempts[0].ok)]
            counts = judge(cls, parse, judged, cures)
            split += counts
            if proof.forecast is not None:
                share, (low, high) = counts["cured"] / counts["failed"], proof.forecast_interval
                misses.append(100 * (proof.forecast - share))
                covered += low - 1e-9 <= share <= high + 1e-9
        shares.append(split["cured"] / split["failed"])
        total += split
    failed = total["failed"]
    print(f"{title}: {failed / options.splits:,.0f} failed calls a split")
    print(f"  cured {total['cured'] / failed:.1%} ({min(shares):.1%} to {max(shares):.1%})")
    print(f"  repair {total['repair'] / failed:.1%}; by repair alone: {total['repair alone']}")
    print(f"  changed: {total['changed']} of {total['accepted']:,} accepted outputs")
    print(f"  cured though cut off: {total['cut-off cured']}; text altered: {total['altered']}")
    if misses:
        off, worst = mean(map(abs, misses)), max(map(abs, misses))
        print(f"  {len(misses)} forecasts: off by {off:.1f} points, at most {worst:.1f}", end="")
        print(f"; bias {mean(misses):+.1f}; {covered} within their interval")
    for attempt, answer in random.Random(0).sample(cures, min(options.show, len(cures))):
        faults = [(each.field, attempt.evidence(each)[:60]) for each in attempt.findings[:3]]
        print("   ", faults, "→", repr(answer)[-160:])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("replies", help="the folder of real replies")
    parser.add_argument("documents", help="the folder of real extractions")
    parser.add_argument("--splits", type=int, default=5)
    parser.add_argument("--show", type=int, default=0, help="print this many cures beyond repair's")
    options = parser.parse_args()
    varied = replies.varied(replies.load(options.replies))
    of_replies = [((r["task"], r["schema"]), r["json_schema"], r["output"]) for r in varied]
    records = replies.records_in(options.documents)
    of_documents = [(r["chain"], r["schema"], r["attempts"][0]["output"]) for r in records]
    documents = list(chains_of(of_documents, "json_schema"))
    measure("Documents", documents, options, consents=False)
    measure("Documents, with consent", documents, options, consents=True)
    measure("Replies", list(chains_of(of_replies, "pydantic")), options, consents=False)


if __name__ == "__main__":
    main()
