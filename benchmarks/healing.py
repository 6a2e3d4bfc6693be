"""A plain parser, RetryWithErrorOutputParser and heal on a real, small model.

`python -m benchmarks.healing [--model NAME] [--prompts 120]` needs torch, transformers and
langchain-classic. The texts are generated, so each has a known right answer. Decoding is greedy,
and all three get the same first replies. Requests and tokens are read from the warehouse.
"""

import argparse
import queue
import random
import tempfile
import threading
from concurrent.futures import Future
from typing import Any, Literal

import torch
from langchain_classic.output_parsers import RetryWithErrorOutputParser
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, convert_to_openai_messages
from langchain_core.output_parsers import PydanticOutputParser, StrOutputParser
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.runnables import RunnableParallel
from pydantic import BaseModel
from transformers import AutoModelForCausalLM, AutoTokenizer

import parsewatch
from parsewatch.warehouse import Scope, Warehouse

BATCH, MOST_NEW_TOKENS, MAX_RETRIES = 20, 128, 2


class Course(BaseModel):
    name: str
    credits: int
    level: Literal["beginner", "advanced"]


class Order(BaseModel):
    item: str
    quantity: int
    price: float
    express: bool


class Recipe(BaseModel):
    dish: str
    minutes: int
    ingredients: list[str]


def course(chance):
    name = chance.choice(["Linear Algebra", "Optics", "Databases", "Latin", "Ecology", "Drawing"])
    answer = Course(
        name=name, credits=chance.randint(1, 9), level=chance.choice(["beginner", "advanced"])
    )
    return f"{name} is a course at {answer.level} level, worth {answer.credits} credits.", answer


def order(chance):
    item = chance.choice(["notebooks", "cables", "mugs", "lamps", "chairs", "pencils"])
    price, express = chance.randint(150, 9_900) / 100, chance.random() < 0.5
    answer = Order(item=item, quantity=chance.randint(2, 60), price=price, express=express)
    shipping = "express" if express else "standard"
    return f"Send {answer.quantity} {item} at ${price:.2f} each by {shipping} shipping.", answer


def recipe(chance):
    dish = chance.choice(["Soup", "Stew", "Curry", "Risotto", "Pie", "Salad"])
    parts = chance.sample(["onions", "rice", "lentils", "carrots", "beans", "leeks"], 3)
    answer = Recipe(dish=dish, minutes=chance.randrange(10, 95, 5), ingredients=parts)
    return f"{dish} takes {answer.minutes} minutes and needs {', '.join(parts)}.", answer


TASKS = {
    course: "name (string), credits (integer), level (beginner or advanced)",
    order: "item (string), quantity (integer), price (number), express (boolean)",
    recipe: "dish (string), minutes (integer), ingredients (list of strings)",
}


class Engine:
    """Generates for the requests of many threads at once, and remembers each reply."""

    def __init__(self, name):
        self.tokenizer = AutoTokenizer.from_pretrained(name, padding_side="left")
        self.model = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
        self.waiting, self.replies = queue.Queue(), {}
        threading.Thread(target=self._serve, daemon=True).start()

    def ask(self, messages):
        chat = convert_to_openai_messages(messages)
        text = self.tokenizer.apply_chat_template(chat, tokenize=False, add_generation_prompt=True)
        mine = Future()
        if self.replies.setdefault(text, mine) is mine:
            self.waiting.put(text)
        return self.replies[text].result()

    def _serve(self):
        while True:
            texts = [self.waiting.get()]
            threading.Event().wait(1)
            while len(texts) < BATCH and not self.waiting.empty():
                texts.append(self.waiting.get())
            given = self.tokenizer(texts, return_tensors="pt", padding=True)
            made = self.model.generate(**given, max_new_tokens=MOST_NEW_TOKENS, do_sample=False)
            new = made[:, given.input_ids.shape[1] :].tolist()
            for text, mask, tokens in zip(texts, given.attention_mask, new, strict=True):
                self.replies[text].set_result(self._reply(int(mask.sum()), tokens))

    def _reply(self, read, tokens):
        ended = self.tokenizer.eos_token_id in tokens
        written = tokens.index(self.tokenizer.eos_token_id) if ended else len(tokens)
        return AIMessage(
            self.tokenizer.decode(tokens[:written]),
            response_metadata={"finish_reason": "stop" if ended else "length"},
            usage_metadata={
                "input_tokens": read,
                "output_tokens": written,
                "total_tokens": read + written,
            },
        )


class LocalModel(BaseChatModel):
    engine: Any
    model: str

    @property
    def _llm_type(self):
        return "local"

    def _generate(self, messages, stop=None, run_manager=None, **kwargs):
        message = self.engine.ask(messages).model_copy()
        return ChatResult(generations=[ChatGeneration(message=message)])


def chains(llm, schema, keys):
    prompt = ChatPromptTemplate.from_template(
        f"Extract one JSON object with the keys {keys} from this text.\nText: {{text}}"
    )
    parser = PydanticOutputParser(pydantic_object=schema)
    retrying = RetryWithErrorOutputParser.from_llm(llm, parser, max_retries=MAX_RETRIES)
    both = RunnableParallel(completion=prompt | llm | StrOutputParser(), prompt_value=prompt)
    return {
        "plain parser": prompt | llm | parser,
        "RetryWithErrorOutputParser": both | (lambda given: retrying.parse_with_prompt(**given)),
        "heal": prompt | parsewatch.heal(llm, schema, max_retries=MAX_RETRIES),
    }


def main():
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("--model", default="HuggingFaceTB/SmolLM2-360M-Instruct")
    options.add_argument("--prompts", type=int, default=120)
    options.add_argument("--db", default=f"{tempfile.mkdtemp()}/healing.db")
    given = options.parse_args()
    llm, chance = LocalModel(engine=Engine(given.model), model=given.model), random.Random(0)
    handler, warehouse, results = parsewatch.watch(db=given.db), Warehouse(given.db), {}
    for task, keys in TASKS.items():
        cases = {}
        while len(cases) < given.prompts // len(TASKS):
            cases.update([task(chance)])
        texts, answers = [{"text": text} for text in cases], list(cases.values())
        for name, chain in chains(llm, type(answers[0]), keys).items():
            config = {"metadata": {"parsewatch_chain": name}, "max_concurrency": len(texts)}
            asked = chain.batch(texts, config, return_exceptions=True)
            results.setdefault(name, []).extend(zip(asked, answers, strict=True))
    assert handler.flush(60)
    for name, pairs in results.items():
        (total,) = warehouse.totals("calls", Scope(chain=name))
        (retries,) = warehouse.totals("retries", Scope(chain=name))
        parsed = sum(isinstance(got, BaseModel) for got, _ in pairs)
        assert (total["calls"], total["calls"] - total["failed"]) == (len(pairs), parsed), total
        print(
            f"{name}: {parsed} of {len(pairs)} parsed ({total['repaired']} by local repair),"
            f" {sum(got == right for got, right in pairs)} exactly right;"
            f" {retries['attempts']} extra requests;"
            f" {total['input_tokens'] + total['output_tokens']:,} tokens"
        )


if __name__ == "__main__":
    main()
