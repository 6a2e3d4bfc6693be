"""The start of each kind of run, as a handler or LangChain's callback manager tells of it."""

import sys
from collections.abc import Callable
from types import FrameType
from typing import Any

from langchain_core.output_parsers import StrOutputParser
from msgspec import Struct

from parsewatch.collector.sources.langchain.call_stack import runnable_in
from parsewatch.collector.sources.langchain.requests import Request, start_rendering
from parsewatch.collector.sources.langchain.runs import ModelRun, Options, ParserRun, Run, ToolRun
from parsewatch.collector.sources.langchain.tracker import Tracker
from parsewatch.libraries.langchain_parsers import STRUCTURED_FORMAT


class Started(Struct):
    """What a handler is told of a run, under the names that the run's own manager has for it."""

    run_id: Any
    parent_run_id: Any
    tags: list[str]
    metadata: dict[str, Any]


class Events(Struct):
    """In each method, `caller` is the frame that started the run, if it is on the stack."""

    tracker: Tracker
    options: Options
    fail: Callable[[Exception], None]

    def start_chain(
        self, new: Started, _: Any, inputs: Any, details: dict[str, Any], caller: FrameType | None
    ) -> None:
        name, kind = details.get("name"), details.get("run_type")
        runnable, classes = runnable_in(caller, name)
        if kind == "prompt":
            rendering = None if runnable is None else start_rendering(runnable, inputs)
            self.tracker.start_prompt(new.run_id, new.parent_run_id, rendering)
        elif type(runnable) is not StrOutputParser:
            run = (ParserRun if kind == "parser" else Run)(
                name, new.tags, new.metadata, self.options, runnable, classes, inputs
            )
            self.tracker.start(new.run_id, new.parent_run_id, run, caller, sys.exception())

    def start_model(
        self,
        new: Started,
        serialized: Any,
        prompt: list[Any] | str,
        details: dict[str, Any],
        caller: FrameType | None,
    ) -> None:
        run = self.model_run(new, serialized, prompt, details, caller)
        self.tracker.start(new.run_id, new.parent_run_id, run, caller, sys.exception())

    def model_run(
        self,
        new: Started,
        serialized: Any,
        prompt: Any,
        details: dict[str, Any],
        caller: FrameType | None,
    ) -> ModelRun:
        name, parameters = details.get("name"), details.get("invocation_params") or {}
        options = details.get("options")
        run = ModelRun(name, new.tags, new.metadata, self.options)
        run.request = Request(
            prompt[:],
            parameters,
            (options and options.get(STRUCTURED_FORMAT)) or parameters.get(STRUCTURED_FORMAT),
            serialized.get("name") if serialized else None,
            runnable_in(caller, name)[0],
        )
        return run

    def start_tool(
        self,
        new: Started,
        serialized: Any,
        _: str,
        details: dict[str, Any],
        caller: FrameType | None,
    ) -> None:
        name = serialized.get("name") if serialized else None
        run = ToolRun(name, new.tags, new.metadata, self.options, *runnable_in(caller, name))
        run.call_id = details.get("tool_call_id")
        self.tracker.start(new.run_id, new.parent_run_id, run, caller, sys.exception())
