"""Stop a stream as soon as it is clear that it will not parse.

The model is simulated, so this runs with no API key.
"""

import json
import random
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from langchain_core.language_models import BaseChatModel, GenericFakeChatModel
from pydantic import BaseModel

import parsewatch

CHECK_EVERY_CHARACTERS = 50
PROMPT = "Summarise the course as JSON."
chance = random.Random(0)


class Summary(BaseModel):
    title: str
    summary: str


class DoomedStream(Exception):
    def __init__(self, text: str, reasons: list[str]) -> None:
        super().__init__(" ".join(reasons))
        self.text = text


def guarded(llm: BaseChatModel, prompt: str, predictor: parsewatch.Predictor) -> str:
    """The whole reply, or `DoomedStream`. Closing the stream ends the request."""
    text, checked = "", 0
    with closing(llm.stream(prompt)) as stream:
        for chunk in stream:
            text += chunk.content
            if len(text) - checked < CHECK_EVERY_CHARACTERS:
                continue
            checked = len(text)
            risk = predictor.predict(
                chain="summarise", model="small", prompt=prompt, output=text, complete=False
            )
            if risk.high:
                raise DoomedStream(text, risk.reasons)
    return text


def reply(*, broken: bool) -> str:
    summary = "It covers lists, trees and graphs. " * chance.randrange(10, 20)
    text = json.dumps({"title": 'The "Data Structures" course', "summary": summary})
    return text.replace('\\"', '"') if broken else text


def learn_from_history(db: Path) -> None:
    handler = parsewatch.ParseWatch(db=db)
    for _ in range(500):
        attempts = [{"model": "small", "output": reply(broken=chance.random() < 0.2)}]
        handler.record(
            {
                "chain": "summarise",
                "schema": Summary.model_json_schema(),
                "input": PROMPT,
                "attempts": attempts,
            }
        )
    handler.flush()
    subprocess.run([sys.executable, "-m", "parsewatch", "analyze", "--db", db], check=True)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        db = Path(folder) / "warehouse.db"
        learn_from_history(db)
        predictor = parsewatch.Predictor.load(db=db)
        for text in (reply(broken=False), reply(broken=True)):
            llm = GenericFakeChatModel(messages=iter([text]))
            try:
                print(f"Let all {len(guarded(llm, PROMPT, predictor))} characters through.")
            except DoomedStream as doomed:
                print(f"Stopped after {len(doomed.text)} of {len(text)} characters. {doomed}")


if __name__ == "__main__":
    main()
