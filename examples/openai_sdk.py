"""Record structured calls that are made with the plain OpenAI SDK, without LangChain.

It reads OPENAI_API_KEY, and OPENAI_BASE_URL if set.
"""

import time

from openai import OpenAI
from pydantic import BaseModel, ValidationError

import parsewatch

MODEL = "gpt-4o-mini"


class CourseInfo(BaseModel):
    name: str
    credit: int


def extract(client, handler, text, max_retries=2):
    messages = [
        {"role": "system", "content": "Extract the course as JSON with name and credit."},
        {"role": "user", "content": text},
    ]
    attempts = []
    try:
        for _ in range(1 + max_retries):
            attempt = {"model": MODEL, "output": "", "ok": False}
            attempts.append(attempt)
            began = time.perf_counter()
            try:
                reply = client.chat.completions.create(model=MODEL, messages=messages)
                attempt |= {
                    "output": reply.choices[0].message.content or "",
                    "finish_reason": reply.choices[0].finish_reason,
                    "input_tokens": reply.usage.prompt_tokens,
                    "output_tokens": reply.usage.completion_tokens,
                }
                course = CourseInfo.model_validate_json(attempt["output"])
            except Exception as error:
                attempt["error"] = error
                if not isinstance(error, ValidationError):
                    raise
            else:
                attempt["ok"] = True
                return course
            finally:
                attempt["latency_ms"] = (time.perf_counter() - began) * 1000
        return None
    finally:
        call = {"chain": "course_info", "schema": CourseInfo, "parser": "json_schema"}
        handler.record({**call, "input": text, "attempts": attempts})


if __name__ == "__main__":
    print(extract(OpenAI(), parsewatch.ParseWatch(), "《数据结构》，3学分，48学时。"))
