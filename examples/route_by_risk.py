"""Send a request to the stronger model only where the cheap one is likely to fail.

Both models are simulated, so this runs with no API key.
"""

import json
import random
import subprocess
import sys
import tempfile
from pathlib import Path

from langchain_core.exceptions import OutputParserException
from langchain_core.output_parsers import PydanticOutputParser
from pydantic import BaseModel

import parsewatch

ROUTE_ABOVE = 0.3
chance = random.Random(0)


class Solution(BaseModel):
    reasoning: str
    answer: int


def question() -> str:
    number = chance.randrange(2, 100)
    if chance.random() < 0.25:
        return rf"Simplify $\sqrt{{{number**2}}}$."
    return f"A box holds {number} pens. How many are in {chance.randrange(2, 10)} boxes?"


def ask(model: str, prompt: str) -> str:
    """The cheap model often copies LaTeX into its JSON without escaping it."""
    if model == "cheap" and "\\" in prompt and chance.random() < 0.8:
        return f'{{"reasoning": "{prompt}", "answer": 7}}'
    return json.dumps({"reasoning": "Work it out step by step.", "answer": 7})


def parses(output: str) -> bool:
    try:
        PydanticOutputParser(pydantic_object=Solution).parse(output)
    except OutputParserException:
        return False
    return True


def learn_from_history(db: Path) -> None:
    handler = parsewatch.ParseWatch(db=db)
    for prompt in (question() for _ in range(500)):
        attempts = [{"model": "cheap", "output": ask("cheap", prompt)}]
        handler.record(
            {
                "chain": "solve",
                "schema": Solution.model_json_schema(),
                "input": prompt,
                "attempts": attempts,
            }
        )
    handler.flush()
    subprocess.run([sys.executable, "-m", "parsewatch", "analyze", "--db", db], check=True)


def choose_model(predictor: parsewatch.Predictor, prompt: str) -> str:
    risk = predictor.predict(chain="solve", model="cheap", prompt=prompt)
    return "strong" if risk.probability > ROUTE_ABOVE else "cheap"


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        db = Path(folder) / "warehouse.db"
        learn_from_history(db)
        predictor = parsewatch.Predictor.load(db=db)
        prompts = [question() for _ in range(200)]
        chosen = {prompt: choose_model(predictor, prompt) for prompt in prompts}
    before = sum(not parses(ask("cheap", prompt)) for prompt in prompts)
    after = sum(not parses(ask(chosen[prompt], prompt)) for prompt in prompts)
    routed = sum(chosen[prompt] == "strong" for prompt in prompts)
    print(f"Routed {routed} of {len(prompts)} requests: {after} failures in place of {before}.")


if __name__ == "__main__":
    main()
