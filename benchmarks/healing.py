"""The retries of RetryWithErrorOutputParser and of heal, on a real, small model.

`python -m benchmarks.healing REPLIES.json` needs torch, transformers and langchain-classic. Both
get the same first replies, and only those count that neither the parser nor a local repair can use.
Decoding is greedy and stops where the JSON ends. The file keeps every reply, so a run can resume.
"""

import argparse
import json
from collections import Counter
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import torch
from langchain_classic.output_parsers import RetryWithErrorOutputParser
from langchain_core.exceptions import OutputParserException
from langchain_core.messages import AIMessage, convert_to_openai_messages
from langchain_core.output_parsers import PydanticOutputParser
from langchain_core.prompt_values import StringPromptValue
from langchain_core.runnables import RunnableLambda
from transformers import AutoModelForCausalLM, AutoTokenizer

import parsewatch
from benchmarks.retry_tasks import DEVELOPMENT, HELD_OUT, cases

BATCH, MOST_NEW_TOKENS = 16, 64


class NotGeneratedYet(BaseException):
    """Sets a call aside until the next batch. No retry loop catches it."""


class PackedLinear(torch.nn.Module):
    """Lays its weights out for the CPU once, and not again for each token."""

    def __init__(self, linear):
        super().__init__()
        self.packed = torch.ops.mkldnn._reorder_linear_weight(linear.weight.detach(), BATCH)
        self.bias = linear.bias

    def forward(self, x):
        return torch.ops.mkldnn._linear_pointwise(x, self.packed, self.bias, "none", [], "")


class LocalModel:
    """Answers from its file, and generates what is missing there in batches."""

    def __init__(self, name, file):
        self.name, self.file, self.wanted = name, file, set()
        self.tokenizer = AutoTokenizer.from_pretrained(name, padding_side="left")
        self.stored = json.loads(file.read_text()) if file.exists() else {}
        self.replies = self.stored.setdefault(name, {})

    def ask(self, request):
        chat = convert_to_openai_messages([request] if isinstance(request, str) else request)
        text = self.tokenizer.apply_chat_template(chat, tokenize=False, add_generation_prompt=True)
        if text not in self.replies:
            self.wanted.add(text)
            raise NotGeneratedYet
        return AIMessage(**self.replies[text])

    def generate_wanted(self):
        texts = sorted(self.wanted, key=lambda text: (len(self.tokenizer.encode(text)), text))
        self.wanted.clear()
        for start in range(0, len(texts), BATCH):
            self._generate(texts[start : start + BATCH])
            self.file.write_text(json.dumps(self.stored))

    @cached_property
    def _network(self):
        network = AutoModelForCausalLM.from_pretrained(self.name, dtype=torch.bfloat16)
        for name, part in list(network.model.named_modules()):
            if isinstance(part, torch.nn.Linear):
                network.model.set_submodule(name, PackedLinear(part))
        return network

    def _generate(self, texts):
        given = self.tokenizer(texts, return_tensors="pt", padding=True)
        start = given.input_ids.shape[1]

        def have_ended(tokens, scores, **_):
            return torch.tensor(
                list(map(closes_json, self.tokenizer.batch_decode(tokens[:, start:])))
            )

        made = self._network.generate(
            **given,
            max_new_tokens=MOST_NEW_TOKENS,
            do_sample=False,
            stopping_criteria=[have_ended],
            cache_implementation="static",
        )
        for text, mask, row in zip(texts, given.attention_mask, made[:, start:], strict=True):
            tokens = [each for each in row.tolist() if each not in self.tokenizer.all_special_ids]
            self.replies[text] = {
                "content": self.tokenizer.decode(tokens),
                "response_metadata": {
                    "finish_reason": "stop" if len(tokens) < MOST_NEW_TOKENS else "length",
                    "tokens": int(mask.sum()) + len(tokens),
                },
            }


def closes_json(text):
    return 0 < text.count("{") <= text.count("}")


def with_langchain(llm, schema, prompt, retries):
    parser = PydanticOutputParser(pydantic_object=schema)
    retrying = RetryWithErrorOutputParser.from_llm(llm, parser, max_retries=retries)
    return retrying.parse_with_prompt(llm.invoke(prompt).content, StringPromptValue(text=prompt))


def with_heal(llm, schema, prompt, retries):
    return parsewatch.heal(llm, schema, max_retries=retries).invoke(prompt)


SIDES = {"RetryWithErrorOutputParser": with_langchain, "heal": with_heal}


class Outcome(NamedTuple):
    parsed: bool
    right: bool
    retries: int
    retry_tokens: int


def outcome(model, side, case, retries):
    replies, answer = [], None

    def ask(request):
        is_prompt_value = hasattr(request, "to_messages")
        replies.append(model.ask(request.to_messages() if is_prompt_value else request))
        return replies[-1]

    with suppress(OutputParserException, NotGeneratedYet):
        answer = side(RunnableLambda(ask), type(case.answer), case.prompt, retries)
    tokens = sum(reply.response_metadata["tokens"] for reply in replies[1:])
    return Outcome(answer is not None, answer == case.answer, len(replies) - 1, tokens)


def outcomes(model, side, chosen, retries):
    while True:
        results = [outcome(model, side, case, retries) for case in chosen]
        if not model.wanted:
            return results
        model.generate_wanted()


def needing_a_retry(model, chosen):
    firsts = [outcomes(model, side, chosen, retries=0) for side in SIDES.values()]
    tried = zip(chosen, *firsts, strict=True)
    return [case for case, *results in tried if not any(each.parsed for each in results)]


def report(name, chosen, results):
    total = Outcome(*map(sum, zip(*results, strict=True)))
    print(
        f"{name}: {total.parsed} parsed, {total.right} exactly right;"
        f" {total.retries} retries of {total.retry_tokens:,} tokens"
    )
    groups = {}
    for case, result in zip(chosen, results, strict=True):
        for group in (case.kind, "English" if case.prompt.isascii() else "Chinese"):
            groups.setdefault(group, Counter()).update(result._asdict(), cases=1)
    for group, count in sorted(groups.items()):
        print(f"  {group}: {count['parsed']} parsed, {count['right']} right, of {count['cases']}")


def main():
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("replies", type=Path)
    options.add_argument("--model", default="HuggingFaceTB/SmolLM2-1.7B-Instruct")
    options.add_argument("--retries", type=int, default=2)
    options.add_argument("--development", action="store_true")
    given = options.parse_args()
    model = LocalModel(given.model, given.replies)
    every = list(cases(DEVELOPMENT if given.development else HELD_OUT))
    chosen = needing_a_retry(model, every)
    print(f"{len(chosen)} of {len(every)} prompts need a retry")
    for name, side in SIDES.items():
        report(name, chosen, outcomes(model, side, chosen, given.retries))


if __name__ == "__main__":
    main()
