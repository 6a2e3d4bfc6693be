"""The main job on real replies: `python -m benchmarks.playback REPLIES [--db URL]`.

Plays every reply through `prompt | model | PydanticOutputParser` with the callback attached, checks
the warehouse's counts against the parser's own verdicts, then runs `analyze` and `report`. The
replies carry no dates, so they are spread over the last eight weeks in a seeded order.
"""

import argparse
import json
import random
import time

from langchain_core.exceptions import OutputParserException
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.output_parsers import PydanticOutputParser
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.prompts import ChatPromptTemplate

import parsewatch
from benchmarks import databases, replies
from parsewatch.warehouse import Warehouse
from tests.support import cli, stored_calls

SPAN_SECONDS = 8 * 7 * 86_400


class Playback(BaseChatModel):
    model: str = ""
    reply: dict = {}  # noqa: RUF012
    now: float = 0.0

    @property
    def _llm_type(self):
        return "playback"

    def _generate(self, messages, stop=None, run_manager=None, **kwargs):
        self.now += (self.reply["latency_ms"] or 0) / 1000
        return ChatResult(generations=[ChatGeneration(message=AIMessage(self.reply["output"]))])


def play(all_replies, db):
    """Gives the number of replies that the parser rejected."""
    model, prompt, chains, rejected = Playback(), ChatPromptTemplate.from_template("{text}"), {}, 0
    handler = parsewatch.ParseWatch(db=db, clock=lambda: model.now)
    start = time.time() - SPAN_SECONDS
    for number, reply in enumerate(all_replies):
        if reply["schema"] not in chains:
            parser = PydanticOutputParser(pydantic_object=replies.model_for(reply["json_schema"]))
            chains[reply["schema"]] = prompt | model | parser
        model.reply, model.model = reply, reply["model"]
        model.now = start + SPAN_SECONDS * number / len(all_replies)
        config = {"callbacks": [handler], "run_name": reply["task"]}
        try:
            chains[reply["schema"]].invoke({"text": reply["prompt"]}, config)
        except OutputParserException:
            rejected += 1
    assert handler.flush(120)
    return rejected


def main():
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("replies")
    options.add_argument(
        "--db", help="fill and keep this new warehouse instead of two scratch ones"
    )
    options.add_argument("--without", default=(), nargs="*", help="tasks to leave out")
    given = options.parse_args()
    chosen = [reply for reply in replies.load(given.replies) if reply["task"] not in given.without]
    random.Random(0).shuffle(chosen)
    with databases.given_or_both(given.db) as warehouses:
        for name, db in warehouses.items():
            rejected = play(chosen, db)
            calls, (total,) = stored_calls(db), Warehouse(db).totals("calls")
            failed = sum(call.outcome == "failed" for call in calls)
            print(f"{name}: {len(chosen):,} replies, {rejected:,} rejected by the parser")
            print(f"  stored {len(calls):,} calls: {failed:,} failed, {total['silent']:,} silently")
            assert len(calls) == total["calls"] == len(chosen)
            assert failed == total["failed"] == rejected == sum(not r["parses"] for r in chosen)
            print(cli("analyze", "--db", db).stdout)
            report = json.loads(cli("report", "--format", "json", "--db", db).stdout)
            print(
                f"  {report['week']}: {report['calls']:,} calls, {report['failure_rate']:.1%} fail"
            )


if __name__ == "__main__":
    main()
