"""The LangChain callback handler."""

from collections.abc import Callable
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler

from parsewatch.collector.sources.langchain.call_stack import frame_above_manager
from parsewatch.collector.sources.langchain.events import Events, Started
from parsewatch.collector.sources.langchain.judges.state_errors import ERROR_KEYS
from parsewatch.collector.sources.langchain.runs import Options
from parsewatch.collector.sources.langchain.tracker import tracker_for
from parsewatch.collector.sources.watcher import Watcher


class ParseWatch(Watcher, BaseCallbackHandler):
    """Records each request for a structured answer, with all its attempts, in the warehouse.

    Args:
        db: The warehouse. By default `PARSEWATCH_DB`, else a SQLite file in the data folder.
        app: Tells apart the programs that share a warehouse.
        mask: Masks more than the built-in rules do. If it raises, the text is dropped.
        store_text: False stores no model text at all.
        metrics: True, or a Prometheus registry, also counts calls there.
        clock: Gives the time of a call, and its latency, in seconds since the epoch.
        idle_seconds: How long a call waits for a retry or a judgement while its root runs on.
        error_keys: The keys of a graph's state in which its nodes report an invalid answer.
        labels: The keys of a run's metadata to keep with its calls. No others are stored.
    """

    run_inline = True  # on the caller's stack, where the parser and a swallowed error can be seen

    ignore_chain = ignore_llm = ignore_chat_model = False  # as properties, they cost a call each

    def _set_up(self) -> None:
        keys = self._arguments["error_keys"]
        options = Options(
            recorder=self.recorder,
            clock=self.clock,
            idle_seconds=self.idle_seconds,
            error_keys=ERROR_KEYS if keys is None else keys,
            label_keys=self.label_keys,
        )
        self.tracker = tracker_for(self.recorder)
        self.events = Events(self.tracker, options, self.fail)
        self.before_flush.append(self.tracker.close_finished)

    def recorded_chain(self, run_id: Any) -> str | None:
        return self.tracker.chain_name(run_id)

    def on_chain_start(self, serialized: Any, inputs: Any, **details: Any) -> None:
        self._start(Events.start_chain, serialized, inputs, details)

    def on_chat_model_start(self, serialized: Any, messages: list[Any], **details: Any) -> None:
        self._start(Events.start_model, serialized, messages[0], details)

    def on_llm_start(self, serialized: Any, prompts: list[str], **details: Any) -> None:
        self._start(Events.start_model, serialized, prompts[0], details)

    def on_tool_start(self, serialized: Any, input_str: str, **details: Any) -> None:
        self._start(Events.start_tool, serialized, input_str, details)

    def _start(
        self, start: Callable[..., None], serialized: Any, given: Any, details: dict[str, Any]
    ) -> None:
        try:
            get = details.get
            new = Started(
                details["run_id"], get("parent_run_id"), get("tags") or [], get("metadata") or {}
            )
            start(self.events, new, serialized, given, details, frame_above_manager())
        except Exception as error:
            self.fail(error)

    def on_llm_new_token(self, token: Any, *, run_id: Any, **_: Any) -> None:
        self.tracker.release_claim(run_id)

    def on_chain_end(self, outputs: Any, *, run_id: Any, inputs: Any = None, **_: Any) -> None:
        try:
            self.tracker.end(run_id, outputs, None, inputs)
        except Exception as error:
            self.fail(error)

    def on_chain_error(
        self,
        error: BaseException,
        *,
        run_id: Any,
        inputs: Any = None,
        response: Any = None,
        **_: Any,
    ) -> None:
        try:
            self.tracker.end(run_id, response, error, inputs)
        except Exception as own_error:
            self.fail(own_error)

    on_llm_end = on_tool_end = on_chain_end  # type: ignore[assignment]
    on_llm_error = on_tool_error = on_chain_error
