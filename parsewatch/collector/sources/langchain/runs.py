"""The run tree, and the attempts that wait in it for a judgement or a retry."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any, Literal

from msgspec import Struct, field

from parsewatch.collector.context import Context, current_context
from parsewatch.collector.observations import label_texts
from parsewatch.collector.recorder import Recorder
from parsewatch.collector.sources.claims import Claim
from parsewatch.collector.sources.langchain.requests import Rendering, Request
from parsewatch.libraries.responses import Response, ToolCall
from parsewatch.libraries.tracers import current_trace_id

Certainty = Literal["firm", "suspect", "challenged", "tentative"]
"""A judgement that is not firm becomes a rejection if a retry bears it out.

A `suspect` output is rejected by any retry. A `challenged` one had been validated, so the retry
must show the model the complaint. A `tentative` one may be plain chat: it is in a call only if
the same request, or the same step, then gets a structured answer.
"""


class Options(Struct):
    """The options of the handler that saw a run."""

    recorder: Recorder
    clock: Callable[[], float]
    idle_seconds: float
    error_keys: tuple[str, ...]
    label_keys: tuple[str, ...]
    is_global: bool = False


class Tree(Struct, eq=False):
    """What the runs under one root share."""

    attempts: dict[OpenAttempt, None] = field(default_factory=dict)
    """The attempts of the tree's open calls, oldest first."""
    is_open: bool = True
    open_runs: int = 0
    size_at_sweep: int = 0
    trace_id: object = None
    """LangSmith's id of the trace, as a text or as the number of a UUID."""
    caller: str | None = None
    """The line that started the root."""

    def recent(self, count: int) -> list[OpenAttempt]:
        """The latest attempts, newest first."""
        return [*islice(reversed(self.attempts), count)]


_NO_TREE: Any = None  # until the tracker attaches it: only a root needs a new one


class Handling(Struct):
    """A parse error that was being handled when a run started."""

    error: BaseException | None
    """None once the run has ended."""
    attempt: OpenAttempt | None
    """The attempt that the error was about."""
    parser: Any = None
    """The fixing or retry parser, if the run is its repair chain."""


class Run(Struct, eq=False):
    """One run of a chain or of a step in it. Other kinds of run have subclasses."""

    name: str | None
    tags: list[str]
    metadata: dict[str, Any]
    options: Options
    runnable: Any = None
    classes: frozenset[str] = frozenset()
    """The names of the runnable's class and of its bases."""
    inputs: Any = None
    parent: Run | None = None
    tree: Tree = _NO_TREE
    is_open: bool = True
    latest: OpenAttempt | None = None
    """The last attempt whose response arrived beneath this run."""
    rejected: dict[OpenAttempt, None] | None = None
    """The attempts beneath this run that a retry could follow."""
    rendering: Rendering | None = None
    """The latest template that was filled in directly beneath this run."""
    handling: Handling | None = None
    attempt: OpenAttempt | None = None
    """The attempt that a model's run is making, or that a parser's or a tool's is judging."""
    context: Context = field(default_factory=current_context)
    reported_parent_id: Any = None
    held_id: Callable[[], object] = object
    """Gives None once LangChain has let go of the run's id, and so can never end the run."""
    has_stand_ins: bool = False
    """A run that names this one as its parent may really be the child of one of its children."""

    def release(self) -> None:
        """Attempts keep their runs, so an ended run lets go of all that is the host's."""
        self.is_open = False
        self.latest = self.inputs = self.rendering = self.attempt = None
        if self.handling:
            self.handling.error = None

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
        """This run, then its ancestors."""
        run: Run | None = self
        while run:
            yield run
            run = run.parent

    def branch_of(self, ancestor: Run) -> Run:
        """The ancestor's child that leads to this run."""
        return next((run for run in self.path() if run.parent is ancestor), self)

    def nearest_attempt(self) -> OpenAttempt | None:
        run: Run | None = self
        while run and not run.latest:
            run = run.parent
        return run.latest if run else None


class ModelRun(Run):
    request: Request | None = None
    """It moves to the attempt when the run starts."""
    claim: Claim | None = None

    def release(self) -> None:
        Run.release(self)
        if self.claim:
            self.claim.is_open = False


class ParserRun(Run):
    kind: str = ""
    text: str = ""
    """That of its input."""
    other_texts: tuple[str, ...] = ()
    """What a parser that was called directly got beside the output, such as the prompt."""


class BareParse(ParserRun):
    """A parser that was called directly, of which LangChain tells nothing."""


class ToolRun(Run):
    call_id: str | None = None
    tool_call: ToolCall | None = None


class Judgement(Struct):
    """What a parser, a tool or a step of the user's made of a response."""

    ok: bool | None
    """None leaves acceptance to be worked out from the output and the schema."""
    parser: str
    schema: Any = None
    error: BaseException | str | None = None
    tool_calls: tuple[ToolCall, ...] = ()
    """The tool calls that were judged, in place of the text."""
    text: str | None = None
    """What was judged, where a step changed the model's text on the way."""
    feedback: str = ""
    """The error in the words in which the application may show it to the model."""
    certainty: Certainty = "firm"
    repaired: bool = False

    @property
    def invites_retry(self) -> bool:
        return self.certainty != "firm" or (self.ok is False and not self.repaired)


class OpenAttempt(Struct, eq=False):
    """One model run, or one text that reached a parser from somewhere else."""

    run: Run
    place: Run
    """Where the attempt is: its own run, or that of a parser which took it from another tree."""
    request: Request | None
    time: float
    started: float
    """`started`, `ended` and `judged` are readings of the monotonic clock."""
    ended: float = 0.0
    judged: float = 0.0
    latency_ms: float | None = None
    response: Response = field(default_factory=Response)
    judgement: Judgement | None = None
    judge: Run | None = None
    value: Any = None
    """What the parser made of the output."""
    prompt: str | None = None
    input: Any = None
    other_texts: tuple[str, ...] = ()
    """Those of its parsers' runs. They are masked as the input is."""
    previous: OpenAttempt | None = None
    next: OpenAttempt | None = None
    mechanism: str | None = None
    trace_id: str | None = None
    """OpenTelemetry's."""
    labels: dict[str, str] | None = None
    """Those of its run's metadata."""
    is_closed: bool = False
    is_counted: bool = False
    """Coverage has counted it as a response that is in no call."""

    @property
    def standing_judgement(self) -> Judgement | None:
        """The judgement, unless it is only tentative."""
        known = self.judgement
        return known if known and known.certainty != "tentative" else None

    def note_ids(self) -> None:
        self.trace_id = current_trace_id()
        if keys := self.run.options.label_keys:
            self.labels = label_texts({key: self.run.metadata.get(key) for key in keys})

    def note_request(self) -> None:
        """Copy what the program may change, now that the attempt is known to be in a call."""
        if request := self.request:
            self.prompt, self.input = request.prompt(), request.input()
            if request.rendering:
                request.rendering.note_template()

    def shares_judge_with(self, other: OpenAttempt) -> bool:
        if not (self.judge and other.judge):
            return False
        ours, theirs = self.judge.runnable, other.judge.runnable
        return ours is theirs if ours is not None else self.judge.name == other.judge.name

    def call(self) -> list[OpenAttempt]:
        """The attempts of its call, in order."""
        attempt = self
        while attempt.previous:
            attempt = attempt.previous
        attempts = [attempt]
        while attempt.next:
            attempt = attempt.next
            attempts.append(attempt)
        return attempts
