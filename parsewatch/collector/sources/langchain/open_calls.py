"""The open calls: their verdicts, their links, and when they close."""

from bisect import bisect_left
from collections.abc import Iterator
from time import monotonic

from parsewatch.collector.sources.langchain.calls import observed_calls
from parsewatch.collector.sources.langchain.judges.unjudged import default_verdict
from parsewatch.collector.sources.langchain.retries import HEAL_ATTEMPT_TAG, find_retried
from parsewatch.collector.sources.langchain.runs import Response, Run, Tree, Verdict

SETTLE_SECONDS = 1.0
"""How long an answer that nothing is waiting on can still be overruled."""
SWEEP_AT_RESPONSES = 500
MAX_RESPONSES_PER_ROOT = 20_000
MAX_UNCLAIMED = 256
_LONGEST_REQUEST_SECONDS = 600  # a cancelled request may never be reported as ended
_RETRIERS = {"RunnableRetry", "RunnableWithFallbacks"}


class Ledger:
    def __init__(self) -> None:
        self.trees: dict[Tree, None] = {}
        self.loose = Tree(is_open=False)
        """Calls whose root has ended, but which code outside any chain may still parse or retry."""
        self.unclaimed: dict[Response, None] = {}
        """The latest responses that no parser has read yet, whatever their root."""

    def open(self, response: Response) -> None:
        tree = response.place.tree
        size = len(tree.responses)
        if size >= SWEEP_AT_RESPONSES and size >= 2 * tree.size_at_sweep:
            self._make_room(tree)
        self.trees[tree] = tree.responses[response] = None

    def arrive(self, response: Response) -> None:
        response.ended = monotonic()
        run: Run | None = response.place
        while run:
            if run.is_open:
                run.latest = response
            run = run.parent
        self.unclaimed[response] = None
        if len(self.unclaimed) > MAX_UNCLAIMED:
            del self.unclaimed[next(iter(self.unclaimed))]

    def move(self, response: Response, place: Run) -> None:
        """Bring a response's call into the tree of a run that is about to judge or repair it."""
        for member in response.call():
            self._unlist(member)
            member.place, member.is_closed = place, False
            self.open(member)
        self.arrive(response)
        self._list_if_rejected(response)

    def judge(self, response: Response, verdict: Verdict, judge: Run | None = None) -> None:
        if response.is_closed:
            return
        earlier, response.verdict = response.verdict, verdict
        response.judge = judge or response.judge
        response.judged = response.ended if verdict.suspect else monotonic()
        self.unclaimed.pop(response, None)
        if earlier:
            verdict.schema = verdict.schema or earlier.schema
        elif response.request:
            response.prompt, response.input = response.request.prompt(), response.request.input()
        if not response.previous and (not earlier or earlier.schema is not verdict.schema):
            self._link(response)
        if verdict.invites_retry:
            self._list_if_rejected(response)
        elif earlier:
            self._forget_rejection(response)

    def rejected_with(self, errors: list[BaseException], run: Run) -> Response | None:
        """The response that one of these errors has already been counted against."""
        for tree in (run.tree, self.loose):
            for response in reversed([*tree.responses]):
                if response.verdict and any(response.verdict.error is e for e in errors):
                    return response
        return None

    def end_root(self, root: Run) -> None:
        tree = root.tree
        tree.is_open = False
        is_bare = root.kind == "parser" or root.repairs is not None
        for response in [*tree.responses]:
            if response.is_closed or response.next or (response.run.is_open and not response.ended):
                continue
            if is_bare or (not response.verdict and default_verdict(response)):
                self._loosen(response)
            elif response.verdict:
                self.close(response)
            else:  # plain chat
                del tree.responses[response]
                response.is_closed = True
        if not tree.responses:
            self.trees.pop(tree, None)

    def sweep(self, *, hurried: bool) -> None:
        """Close the calls that have been idle; in a hurry, all that no open run is waiting on."""
        now = monotonic()
        for tree in [*self.trees]:
            for response in [*_closable(tree, now, hurried)]:
                self.close(response)
            if not tree.responses:
                self.trees.pop(tree, None)
        for response in [*self.unclaimed]:
            if now - response.ended > response.run.options.idle_seconds:
                self.unclaimed.pop(response, None)

    def close_all(self) -> None:
        for tree in [*self.trees]:
            for response in [*tree.responses]:
                self.close(response)
        self.trees.clear()

    def close(self, response: Response) -> None:
        if response.is_closed:
            return
        if not response.verdict and response.ended and (verdict := default_verdict(response)):
            self.judge(response, verdict)
        responses = response.call()
        for member in responses:
            self._unlist(member)
            member.is_closed = True
        if response.verdict:
            for call in observed_calls(responses):
                responses[0].run.options.recorder.submit(call)
        for member in responses:
            member.previous = member.next = member.judge = member.value = None

    def _link(self, response: Response) -> None:
        if retried := find_retried(response):
            response.previous, response.mechanism = retried
            response.previous.next = response
            self._forget_rejection(response.previous)

    def _list_if_rejected(self, response: Response) -> None:
        if response.verdict and response.verdict.invites_retry and not response.next:
            for run in response.place.path():
                run.rejected = run.rejected or {}
                run.rejected[response] = None

    def _forget_rejection(self, response: Response) -> None:
        run: Run | None = response.place
        while run:
            if run.rejected:
                run.rejected.pop(response, None)
            run = run.parent

    def _unlist(self, response: Response) -> None:
        response.place.tree.responses.pop(response, None)
        if self.loose.responses:
            self.loose.responses.pop(response, None)
        self._forget_rejection(response)

    def _loosen(self, response: Response) -> None:
        for member in response.call():
            self._unlist(member)
            self.trees[self.loose] = self.loose.responses[member] = None
        while len(self.loose.responses) > MAX_UNCLAIMED:
            self.close(next(iter(self.loose.responses)))

    def _make_room(self, tree: Tree) -> None:
        newest = [*tree.responses][-SWEEP_AT_RESPONSES // 2 :]
        for response in [*_closable(tree, monotonic(), hurried=True)]:
            if response.started < newest[0].started:
                self.close(response)
        while len(tree.responses) > MAX_RESPONSES_PER_ROOT // 2:
            self.close(next(iter(tree.responses)))
        tree.size_at_sweep = len(tree.responses)


def _closable(tree: Tree, now: float, hurried: bool) -> Iterator[Response]:
    responses, recently = [*tree.responses], now - _LONGEST_REQUEST_SECONDS
    under_way = sorted(
        each.started for each in responses if each.started > recently and _is_under_way(each)
    )
    for response in responses:
        if response.next or _is_under_way(response):
            continue
        since = max(response.ended, response.judged)
        idle_seconds = response.run.options.idle_seconds
        if response.verdict and response.verdict.invites_retry and tree.is_open:
            later = bisect_left(under_way, response.ended)
            may_be_retrying = later < len(under_way) and under_way[later] < since + idle_seconds
            if may_be_retrying or _is_in_open_retrier(response):
                continue
        if hurried:
            if not _is_latest_of_graph(response):
                yield response
        elif now - since > (idle_seconds if _has_prospects(response) else SETTLE_SECONDS):
            yield response


def _is_under_way(response: Response) -> bool:
    """Whether the model is still answering, or the answer has yet to get through its parser."""
    if (response.run.is_open and not response.ended) or (response.judge and response.judge.is_open):
        return True
    return not response.verdict and _has_later_steps(response)


def _has_later_steps(response: Response) -> bool:
    parent = response.place.parent
    return parent is not None and parent.is_open and "RunnableSequence" in parent.classes


def _is_in_open_retrier(response: Response) -> bool:
    """Whether its branch has ended inside a wrapper that is about to start another."""
    for run in response.place.path():
        parent = run.parent
        if parent and parent.is_open:
            return bool(parent.classes & _RETRIERS) or run.tag(HEAL_ATTEMPT_TAG) is not None
    return False


def _is_latest_of_graph(response: Response) -> bool:
    """Whether a graph's next node may yet validate or correct it."""
    return any(
        run.is_graph_node and run.parent and run.parent.latest is response
        for run in response.place.path()
    )


def _has_prospects(response: Response) -> bool:
    """Whether a retry or another verdict is likely enough to wait the whole idle time for."""
    verdict = response.verdict
    if not response.place.tree.is_open:
        return False
    if verdict is None or verdict.invites_retry:
        return True
    is_validated = isinstance(verdict.schema, type) and verdict.parser != "json"
    return _is_latest_of_graph(response) or (not is_validated and _has_later_steps(response))
