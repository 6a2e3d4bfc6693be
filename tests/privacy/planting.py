"""A private text, and ways to see what became of it."""

import subprocess
from pathlib import Path

from langchain_core.language_models import FakeListChatModel
from langchain_core.output_parsers import PydanticOutputParser
from langchain_core.prompts import ChatPromptTemplate

from parsewatch.collector.preparing import Preparer
from parsewatch.collector.record_format import read_record
from parsewatch.collector.sampling import Sampler
from parsewatch.privacy.hashing import HashKey

TEXT = "Zelda Quorvane of Tumble Lane owes the lantern guild for three winters of oil."


def prepared(*records, **options):
    preparer = Preparer(HashKey("test"), Sampler(), **options)
    return [preparer.prepare(read_record(each)) for each in records]


def chain(output, schema, template="Extract: {text}"):
    model = FakeListChatModel(responses=[output])
    parser = PydanticOutputParser(pydantic_object=schema)
    return ChatPromptTemplate.from_template(template) | model | parser


def stored_bytes(db, request):
    if str(db).startswith("postgresql"):
        command = [request.getfixturevalue("postgres").bin / "pg_dump", db]
    else:  # Another process reads them, since closing a file here would drop SQLite's locks on it.
        command = ["cat", *Path(db).parent.glob(f"{Path(db).name}*")]
    return subprocess.run(command, capture_output=True, check=True).stdout
