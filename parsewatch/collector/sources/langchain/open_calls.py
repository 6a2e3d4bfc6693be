"""The open calls: their judgements, their links, and when they close."""

from bisect import bisect_left
from collections.abc import Iterator
from itertools import islice
from time import monotonic

from parsewatch.collector.hints import HEAL_ATTEMPT_TAG
from parsewatch.collector.sources.langchain.calls import calls_among, submit
from parsewatch.collector.sources.langchain.judges.unjudged import count_unread, default_judgement
from parsewatch.collector.sources.langchain.retries import find_retried
from parsewatch.collector.sources.langchain.runs import Judgement, OpenAttempt, ParserRun, Run, Tree
from parsewatch.libraries.introspection import causes
from parsewatch.libraries.tracers import current_trace_id

SETTLE_SECONDS = 1.0
"""How long an output that nothing is waiting on can still be overruled."""
SWEEP_AT_ATTEMPTS = 500
MAX_ATTEMPTS_PER_ROOT = 20_000
MAX_UNCLAIMED = 256
_GIVEN_UP_AT_ONCE = 32  # in a loop, each takes a third of the time
_LONGEST_REQUEST_SECONDS = 600  # a cancelled request may never be reported as ended
_RETRIERS = {"RunnableRetry", "RunnableWithFallbacks"}


class OpenCalls:
    def __init__(self) -> None:
        self.trees: dict[Tree, None] = {}
        self.loose = Tree(is_open=False)
        """Calls whose root has ended, but which code outside any chain may still parse or retry."""
        self.unclaimed: dict[OpenAttempt, None] = {}
        """The latest attempts that no parser has read yet, whatever their root."""

    def open(self, attempt: OpenAttempt) -> None:
        tree = attempt.place.tree
        size = len(tree.attempts)
        if size >= SWEEP_AT_ATTEMPTS and size >= 2 * tree.size_at_sweep:
            self._make_room(tree)
        self.trees[tree] = tree.attempts[attempt] = None

    def arrive(self, attempt: OpenAttempt) -> None:
        attempt.ended = monotonic()
        run: Run | None = attempt.place
        while run:
            if run.is_open:
                run.latest = attempt
            run = run.parent
        self.unclaimed[attempt] = None
        if len(self.unclaimed) > MAX_UNCLAIMED + _GIVEN_UP_AT_ONCE:
            for oldest in [*islice(self.unclaimed, _GIVEN_UP_AT_ONCE)]:
                self._give_up(oldest)

    def take_unjudged(self, attempt: OpenAttempt) -> None:
        """For the response of a held tree that has ended. The program may yet parse it."""
        self.arrive(attempt)
        if default_judgement(attempt):
            self._loosen(attempt)
        else:
            attempt.is_closed = True

    def move(self, attempt: OpenAttempt, place: Run) -> None:
        """Bring an attempt's call into the tree of a run that is about to judge or repair it."""
        for member in attempt.call():
            self._unlist(member)
            member.place, member.is_closed = place, False
            member.trace_id = member.trace_id or current_trace_id()
            self.open(member)
        self.arrive(attempt)
        self._list_if_rejected(attempt)

    def judge(self, attempt: OpenAttempt, judgement: Judgement, judge: Run | None = None) -> None:
        if attempt.is_closed:
            return
        earlier, attempt.judgement = attempt.judgement, judgement
        attempt.judge = judge or attempt.judge
        attempt.judged = monotonic() if judgement.certainty == "firm" else attempt.ended
        self.unclaimed.pop(attempt, None)
        if earlier:
            judgement.schema = judgement.schema or earlier.schema
        else:
            attempt.note_request()
        if not earlier or earlier.schema is not judgement.schema:
            self.link(attempt)
        if judgement.invites_retry:
            self._list_if_rejected(attempt)
        elif earlier:
            self._forget_rejection(attempt)

    def link(self, attempt: OpenAttempt) -> None:
        """Join an attempt to the rejected one that it retries, if there is one."""
        if not attempt.previous and (retried := find_retried(attempt)):
            attempt.previous, attempt.mechanism = retried
            attempt.previous.next = attempt
            self._forget_rejection(attempt.previous)

    def recent(self, count: int) -> Iterator[OpenAttempt]:
        """The latest attempts of the latest trees."""
        for tree in [*islice(reversed(self.trees), count)]:
            yield from tree.recent(count)

    def rejected_with(self, error: BaseException, run: Run) -> OpenAttempt | None:
        """The attempt against which this error, or a cause of it, has already been counted."""
        errors = [*causes(error, with_context=True)]
        for tree in (run.tree, self.loose):
            for attempt in reversed([*tree.attempts]):
                if attempt.judgement and any(attempt.judgement.error is e for e in errors):
                    return attempt
        return None

    def end_root(self, root: Run) -> None:
        tree = root.tree
        tree.is_open = False
        is_bare = isinstance(root, ParserRun) or (root.handling and root.handling.attempt)
        for attempt in [*tree.attempts]:
            if attempt.is_closed or attempt.next or (attempt.run.is_open and not attempt.ended):
                continue
            if is_bare or (not attempt.judgement and default_judgement(attempt)):
                self._loosen(attempt)
            elif attempt.judgement:
                self.close(attempt)
            else:  # plain chat
                del tree.attempts[attempt]
                attempt.is_closed = True
                self._count_if_unread(attempt)
        if not tree.attempts:
            self.trees.pop(tree, None)

    def sweep(self, *, hurried: bool) -> None:
        """Close the calls that have been idle; in a hurry, all that no open run is waiting on."""
        now = monotonic()
        for tree in [*self.trees]:
            for attempt in [*_closable(tree, now, hurried)]:
                self.close(attempt)
            if not tree.attempts:
                self.trees.pop(tree, None)
        for attempt in [*self.unclaimed]:
            if now - attempt.ended > attempt.run.options.idle_seconds:
                self._give_up(attempt)
            elif hurried and attempt.is_closed:
                count_unread(attempt)

    def close_all(self) -> None:
        for tree in [*self.trees]:
            for attempt in [*tree.attempts]:
                self.close(attempt)
        self.trees.clear()
        for attempt in [*self.unclaimed]:
            self._give_up(attempt)

    def close(self, attempt: OpenAttempt) -> None:
        if attempt.is_closed:
            return
        if not attempt.judgement and attempt.ended and (judgement := default_judgement(attempt)):
            self.judge(attempt, judgement)
        attempts = attempt.call()
        calls = calls_among(attempts) if attempt.judgement else []
        for member in attempts:
            self._unlist(member)
            member.is_closed = True
            member.previous = member.next = member.judge = member.value = None
            if not calls:
                self._count_if_unread(member)
        for call in calls:
            submit(call, attempts[0].run.options.recorder)

    def _give_up(self, attempt: OpenAttempt) -> None:
        """Stop waiting for a parser to claim an attempt."""
        self.unclaimed.pop(attempt, None)
        if attempt.is_closed:
            count_unread(attempt)

    def _count_if_unread(self, closed: OpenAttempt) -> None:
        if closed not in self.unclaimed:
            count_unread(closed)

    def _list_if_rejected(self, attempt: OpenAttempt) -> None:
        if attempt.judgement and attempt.judgement.invites_retry and not attempt.next:
            for run in attempt.place.path():
                run.rejected = run.rejected or {}
                run.rejected[attempt] = None

    def _forget_rejection(self, attempt: OpenAttempt) -> None:
        run: Run | None = attempt.place
        while run and run.rejected:  # a rejection is listed all the way up from its place
            run.rejected.pop(attempt, None)
            run = run.parent

    def _unlist(self, attempt: OpenAttempt) -> None:
        attempt.place.tree.attempts.pop(attempt, None)
        if self.loose.attempts:
            self.loose.attempts.pop(attempt, None)
        self._forget_rejection(attempt)

    def _loosen(self, attempt: OpenAttempt) -> None:
        for member in attempt.call():
            self._unlist(member)
            self.trees[self.loose] = self.loose.attempts[member] = None
        while len(self.loose.attempts) > MAX_UNCLAIMED:
            self.close(next(iter(self.loose.attempts)))

    def _make_room(self, tree: Tree) -> None:
        newest = [*tree.attempts][-SWEEP_AT_ATTEMPTS // 2 :]
        for attempt in [*_closable(tree, monotonic(), hurried=True)]:
            if attempt.started < newest[0].started:
                self.close(attempt)
        while len(tree.attempts) > MAX_ATTEMPTS_PER_ROOT // 2:
            self.close(next(iter(tree.attempts)))
        tree.size_at_sweep = len(tree.attempts)


def _closable(tree: Tree, now: float, hurried: bool) -> Iterator[OpenAttempt]:
    attempts, recently = [*tree.attempts], now - _LONGEST_REQUEST_SECONDS
    under_way = sorted(
        each.started for each in attempts if each.started > recently and _is_under_way(each)
    )
    for attempt in attempts:
        if attempt.next or _is_under_way(attempt):
            continue
        since = max(attempt.ended, attempt.judged)
        idle_seconds = attempt.run.options.idle_seconds
        if attempt.judgement and attempt.judgement.invites_retry and tree.is_open:
            later = bisect_left(under_way, attempt.ended)
            may_be_retrying = later < len(under_way) and under_way[later] < since + idle_seconds
            if may_be_retrying or _is_in_open_retrier(attempt):
                continue
        if hurried:
            if not _is_latest_of_graph(attempt):
                yield attempt
        elif now - since > (idle_seconds if _has_prospects(attempt) else SETTLE_SECONDS):
            yield attempt


def _is_under_way(attempt: OpenAttempt) -> bool:
    """Whether the model is still answering, or the output has yet to get through its parser."""
    if (attempt.run.is_open and not attempt.ended) or (attempt.judge and attempt.judge.is_open):
        return True
    return not attempt.judgement and _has_later_steps(attempt)


def _has_later_steps(attempt: OpenAttempt) -> bool:
    parent = attempt.place.parent
    return parent is not None and parent.is_open and "RunnableSequence" in parent.classes


def _is_in_open_retrier(attempt: OpenAttempt) -> bool:
    """Whether the attempt's branch has ended inside a wrapper that is about to start another."""
    for run in attempt.place.path():
        parent = run.parent
        if parent and parent.is_open:
            return bool(parent.classes & _RETRIERS) or run.tag(HEAL_ATTEMPT_TAG) is not None
    return False


def _is_latest_of_graph(attempt: OpenAttempt) -> bool:
    """Whether a graph's next node may yet validate or correct the attempt."""
    return any(
        run.is_graph_node and run.parent and run.parent.latest is attempt
        for run in attempt.place.path()
    )


def _has_prospects(attempt: OpenAttempt) -> bool:
    """Whether a retry or another judgement is likely enough to wait the whole idle time for."""
    judgement = attempt.judgement
    if not attempt.place.tree.is_open:
        return False
    if judgement is None or judgement.invites_retry:
        return True
    is_validated = isinstance(judgement.schema, type) and judgement.parser != "json"
    return _is_latest_of_graph(attempt) or (not is_validated and _has_later_steps(attempt))
