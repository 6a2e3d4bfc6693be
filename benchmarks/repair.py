"""What repair mends, beside json-repair: `python -m benchmarks.repair REPLIES [--show N]`."""

import argparse
import difflib
import random
import re
from collections import Counter

import json_repair
from langchain_core.language_models import FakeListChatModel

from benchmarks import replies
from benchmarks.alterations import alteration
from parsewatch import heal
from parsewatch.diagnosis import diagnose, examine, repair
from parsewatch.diagnosis.schema.compiled import compile_schema
from parsewatch.diagnosis.schema.text import schema_text
from parsewatch.diagnosis.schema.validation import check


def by_json_repair(reply):
    value = json_repair.loads(reply["output"])
    return None if check(compile_schema(schema_text(reply["json_schema"])), value) else value


def compare(failures):
    ours = [repair(reply["output"], reply["json_schema"]) for reply in failures]
    ours = [mended and mended.value for mended in ours]
    theirs = [by_json_repair(reply) for reply in failures]
    for name, values in (("parsewatch.repair", ours), ("json-repair", theirs)):
        mended = [pair for pair in zip(failures, values, strict=True) if pair[1] is not None]
        altered = Counter(alteration(reply["output"], value) for reply, value in mended)
        del altered[None]
        print(f"{name}: {len(mended):,} of {len(failures):,} ({len(mended) / len(failures):.1%})")
        print(f"  altered: {altered.total()} {dict(altered)}")
    disagreements = sum(
        examine(reply["output"], reply["json_schema"], reply["error"]).repairable
        != (our is not None)
        for reply, our in zip(failures, ours, strict=True)
    )
    print(f"Where `repairable` disagrees with repair: {disagreements}")
    declined = Counter(
        diagnose(reply["output"], reply["json_schema"], reply["error"])[0].category
        for reply, our, their in zip(failures, ours, theirs, strict=True)
        if our is None and their is not None
    )
    print(f"Made valid by json-repair alone: {dict(declined.most_common())}")


def count_extra_requests(accepted):
    """How often `heal` asks again for a sound reply with text around it, which the parser took."""
    wrapped = [
        reply
        for reply in accepted
        if not re.fullmatch(r"(?:```(?:json)?)?\s*\{.*\}\s*(?:```)?", reply["output"].strip(), re.S)
        and not diagnose(reply["output"], reply["json_schema"], ok=True)
    ]
    schemas = {reply["schema"]: reply["json_schema"] for reply in wrapped}
    classes = {key: replies.model_for(schema) for key, schema in schemas.items()}
    asked_again = 0
    for reply in wrapped:
        llm = FakeListChatModel(responses=[reply["output"]])
        healed = heal(llm, classes[reply["schema"]], max_retries=0, default=None)
        asked_again += healed.invoke(reply["prompt"]) is None
    print(f"heal asks again for {asked_again} of {len(wrapped):,} accepted replies with prose")


def show(failures, count, seed):
    """Prints each word that differs between the reply's payload and the mended value."""
    random.Random(seed).shuffle(failures)
    repairs = (
        (reply["output"], repair(reply["output"], reply["json_schema"])) for reply in failures
    )
    mended = (pair for pair in repairs if pair[1])
    for number, (output, result) in zip(range(count), mended, strict=False):
        before = re.findall(r'[^\s",:{}\[\]]+', output)
        after = re.findall(r'[^\s",:{}\[\]]+', " ".join(map(str, leaves(result.value))))
        changes = dict.fromkeys(
            f"{' '.join(before[a:b])[-40:]}→{' '.join(after[c:d])[-40:]}"
            for kind, a, b, c, d in difflib.SequenceMatcher(
                None, before, after, False
            ).get_opcodes()
            if kind != "equal"
        )
        print(number, [step.split()[-1] for step in result.steps], *list(changes)[:6], sep=" ¦ ")


def leaves(value):
    if isinstance(value, dict):
        value = [part for member in value.items() for part in member]
    return [leaf for part in value for leaf in leaves(part)] if isinstance(value, list) else [value]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("replies", help="the folder of real replies")
    parser.add_argument("--show", type=int, help="print this many random repairs instead")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    loaded = replies.load(options.replies)
    failures = [reply for reply in loaded if not reply["parses"]]
    varied = replies.varied(failures)
    if options.show:
        show(varied, options.show, options.seed)
        return
    print("Without risk-cot")
    compare(varied)
    mended = sum(bool(repair(reply["output"], reply["json_schema"])) for reply in failures)
    print(f"With risk-cot, parsewatch.repair: {mended:,} of {len(failures):,}")
    count_extra_requests([reply for reply in loaded if reply["parses"]])


if __name__ == "__main__":
    main()
