"""The run tree, and the model responses that wait in it for a verdict or a retry."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any, Literal

from msgspec import Struct, field

from parsewatch.collector.recorder import Recorder
from parsewatch.collector.sources.langchain.requests import Rendering, Request
from parsewatch.libraries.langchain_messages import Reply, ToolCall

Kind = Literal["chain", "prompt", "model", "parser", "tool"]


class Options(Struct):
    """Those of the handler that saw a run."""

    recorder: Recorder
    clock: Callable[[], float]
    idle_seconds: float
    error_keys: tuple[str, ...]
    is_global: bool = False


class Tree(Struct, eq=False):
    """What the runs under one root share."""

    responses: dict[Response, None] = field(default_factory=dict)
    """Those of its open calls, oldest first."""
    is_open: bool = True
    open_runs: int = 0
    size_at_sweep: int = 0

    def recent(self, count: int) -> list[Response]:
        """Its latest responses, newest first."""
        return [*islice(reversed(self.responses), count)]


_NO_TREE: Any = None  # until the tracker attaches it: only a root needs a new one


class Run(Struct, eq=False):
    kind: Kind
    name: str | None
    tags: list[str]
    metadata: dict[str, Any]
    options: Options
    runnable: Any = None
    classes: frozenset[str] = frozenset()
    """The names of the runnable's class and of its bases."""
    inputs: Any = None
    reported_parent_id: Any = None
    parent: Run | None = None
    tree: Tree = _NO_TREE
    is_open: bool = True
    is_busy: bool = False
    """It has started a child since the table of runs was last too full."""
    is_bare: bool = False
    """It stands for a parser that was called directly, of which LangChain tells nothing."""
    has_stand_ins: bool = False
    """A run that names it as parent may really be the child of one of its children."""
    latest: Response | None = None
    """The last response that arrived beneath it."""
    subject: Response | None = None
    """The response that it is producing, or judging."""
    tool_call: ToolCall | None = None
    handling: BaseException | None = None
    """The parse error that was being handled when it started."""
    repairs: Response | None = None
    """The response that the error was about."""
    repairer: Any = None
    """The fixing or retry parser whose repair chain it is."""
    rejected: dict[Response, None] | None = None
    """The responses beneath it that a retry could follow."""
    rendering: Rendering | None = None

    def tag(self, prefix: str) -> str | None:
        """What follows the prefix, in the first tag that has it."""
        for tag in self.tags:
            if tag.startswith(prefix):
                return tag[len(prefix) :]
        return None

    @property
    def is_graph_node(self) -> bool:
        return "langgraph_node" in self.metadata and self.tag("graph:step:") is not None

    def path(self) -> Iterator[Run]:
        """Itself, then its ancestors."""
        run: Run | None = self
        while run:
            yield run
            run = run.parent

    def branch_of(self, ancestor: Run) -> Run:
        """The ancestor's child that leads to this run."""
        return next((run for run in self.path() if run.parent is ancestor), self)

    def nearest_response(self) -> Response | None:
        run: Run | None = self
        while run and not run.latest:
            run = run.parent
        return run.latest if run else None


class Verdict(Struct):
    ok: bool | None
    """None leaves it to be worked out from the text and the schema."""
    parser: str
    schema: Any = None
    error: BaseException | str | None = None
    tool_calls: tuple[ToolCall, ...] = ()
    """The ones that were judged, in place of the text."""
    text: str | None = None
    """What was judged, where a step changed the model's text on the way."""
    feedback: str = ""
    """The error in the words in which the application may show it to the model."""
    suspect: bool = False
    """It counts as rejected if a retry follows."""
    repaired: bool = False

    @property
    def invites_retry(self) -> bool:
        return self.suspect or (self.ok is False and not self.repaired)


class Response(Struct, eq=False):
    """One model run, or one text that reached a parser from somewhere else."""

    run: Run
    place: Run
    """Where it is in its tree: its own run, or the parser's that took it from another tree."""
    request: Request | None
    time: float
    started: float
    """This and the next two are readings of the monotonic clock."""
    ended: float = 0.0
    judged: float = 0.0
    latency_ms: float | None = None
    reply: Reply = field(default_factory=Reply)
    verdict: Verdict | None = None
    judge: Run | None = None
    value: Any = None
    """What its parser made of it."""
    prompt: str | None = None
    input: Any = None
    previous: Response | None = None
    next: Response | None = None
    mechanism: str | None = None
    is_closed: bool = False

    def call(self) -> list[Response]:
        """The responses of its call, in order."""
        response = self
        while response.previous:
            response = response.previous
        responses = [response]
        while response.next:
            response = response.next
            responses.append(response)
        return responses
