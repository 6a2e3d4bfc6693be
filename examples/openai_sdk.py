"""Record structured calls that are made with the plain OpenAI SDK, retries included.

It reads OPENAI_API_KEY, and OPENAI_BASE_URL if set.
"""

from openai import OpenAI
from pydantic import BaseModel, ValidationError

import parsewatch


class CourseInfo(BaseModel):
    name: str
    credit: int


def extract(client, text, max_retries=2):
    messages = [
        {"role": "system", "content": "Extract the course."},
        {"role": "user", "content": text},
    ]
    for _ in range(1 + max_retries):
        try:
            reply = client.chat.completions.parse(
                model="gpt-4o-mini", messages=messages, response_format=CourseInfo
            )
        except ValidationError:
            continue
        return reply.choices[0].message.parsed
    return None


if __name__ == "__main__":
    parsewatch.watch()
    print(extract(OpenAI(), "《数据结构》，3学分，48学时。"))
