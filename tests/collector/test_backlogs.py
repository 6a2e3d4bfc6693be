"""Calls that come faster than they can be prepared: who does the work, and how much may wait."""

import asyncio
import json
import threading
import time

import pytest
from langchain_core.messages import HumanMessage

from parsewatch import ParseWatch
from parsewatch.collector import delivery, pacing, pipeline
from tests.scenarios.models import GOOD, INPUT, NO_AGE, PROMPT, ScriptedModel, person_parser
from tests.support import eventually, python, record, stored_calls
from tests.user import outcome_of

OUTPUT = '{"name": "slow", "credit": "three"}'
MOST_QUEUED = 10


@pytest.fixture
def slow(monkeypatch):
    """A handler whose mask is slow, its queue, and the threads on which the mask has run."""
    monkeypatch.setattr(pipeline, "MOST_QUEUED", MOST_QUEUED)
    maskers = []

    def mask(text):
        if text == OUTPUT:
            maskers.append(threading.get_ident())
            time.sleep(0.004)
        return text

    handler = ParseWatch(mask=mask)
    return handler, handler.recorder._pipeline._queue, maskers


def test_an_event_loop_waits_for_a_backlog_and_prepares_none_of_it(slow):
    handler, queue, maskers = slow

    async def serve():
        for _ in range(3 * MOST_QUEUED):
            handler.record(record(OUTPUT))
        await asyncio.to_thread(handler.record, record(OUTPUT))
        while len(queue) > MOST_QUEUED // 2:
            await asyncio.sleep(0)
        eventually(lambda: not queue)
        await asyncio.sleep(0)
        assert not handler.recorder._pipeline._pacing._slowed_loops

    asyncio.run(serve())
    assert handler.flush(60)
    assert len(set(maskers)) == 1
    assert threading.get_ident() not in maskers
    assert len(stored_calls()) == 3 * MOST_QUEUED + 1


def test_a_loop_that_never_yields_loses_nothing_and_its_queue_is_bounded(slow):
    handler, queue, _ = slow

    async def serve():
        for _ in range(10 * MOST_QUEUED):
            handler.record(record(OUTPUT))
            assert len(queue) <= 4 * MOST_QUEUED + 1

    asyncio.run(serve())
    assert handler.flush(60)
    assert len(stored_calls()) == 10 * MOST_QUEUED


def test_the_calls_that_a_tick_closes_are_not_prepared_under_the_sources_lock(slow):
    handler, _, maskers = slow

    class Source:
        prepared_meanwhile = None

        def close(self, _):
            if self.prepared_meanwhile is None:
                for _ in range(3 * MOST_QUEUED):
                    handler.record(record(OUTPUT))
                self.prepared_meanwhile = len(maskers)

    source = Source()
    handler.recorder.tend(source.close)
    eventually(lambda: len(maskers) == 3 * MOST_QUEUED)
    assert handler.flush(60)
    assert source.prepared_meanwhile == 0


def test_tending_rests_only_on_our_thread_and_outside_the_sources_lock(monkeypatch):
    monkeypatch.setattr(pacing, "STINT_SECONDS", -1)
    recorder, rests, counts = ParseWatch().recorder, [], []
    monkeypatch.setattr(recorder._pipeline._pacing, "rest", lambda: rests.append(1))

    class Source:
        def close(self, _):
            with recorder.lock:
                recorder.pace()
            counts.append(len(rests))
            recorder.pace()
            counts.append(len(rests))

    recorder.pace()
    source = Source()
    recorder.tend(source.close)
    eventually(lambda: len(counts) >= 2)
    assert counts[:2] == [0, 1]


def test_a_batch_of_long_outputs_is_small_enough_to_encode_at_once(monkeypatch):
    sizes, put = [], delivery.Delivery.put

    def put_and_note(self, calls):
        sizes.append(sum(len(call.attempts[0].output) for call in calls))
        put(self, calls)

    monkeypatch.setattr(delivery.Delivery, "put", put_and_note)
    handler, output = ParseWatch(), json.dumps({"name": "long " * 6_000, "credit": 3})
    for _ in range(100):
        handler.record(record(output))
    assert handler.flush(60)
    assert (sum(sizes), max(sizes) < 600_000) == (100 * len(output), True)


def test_the_first_record_imports_no_masking_or_diagnosis_on_the_callers_thread():
    script = """
        import sys
        import parsewatch
        from parsewatch.collector import pipeline

        pipeline.TICK_SECONDS = 600
        parsewatch.watch().record({"chain": "c", "schema": {}, "attempts": [{"output": "{}"}]})
        print(*sys.modules)
    """
    imported = python(script).stdout.split()
    assert "parsewatch.collector.record_reader" in imported
    assert not {"parsewatch.privacy.masking", "parsewatch.diagnosis.diagnosing"} & {*imported}


@pytest.mark.parametrize("is_aside", [False, True])
def test_a_flush_past_its_timeout_leaves_the_rest_to_the_collector(monkeypatch, is_aside):
    monkeypatch.setattr(pipeline, "_CALLS_A_BATCH", 2)
    may_go_on, flushers, prepared_by_flush = threading.Event(), [], []

    def mask(text):
        if threading.get_ident() not in flushers:
            may_go_on.wait(30)
        elif text == OUTPUT:
            prepared_by_flush.append(text)
        return text

    def flush():
        flushers.append(threading.get_ident())
        return handler.flush(0)

    handler = ParseWatch(mask=mask)
    for _ in range(20):
        handler.record(record(OUTPUT))
    assert not (asyncio.run(asyncio.to_thread(flush)) if is_aside else flush())
    assert len(prepared_by_flush) <= 2
    may_go_on.set()
    assert handler.flush(60)
    assert len(stored_calls()) == 20


@pytest.mark.parametrize("reply", [GOOD, NO_AGE])
def test_a_queued_image_takes_its_places(monkeypatch, reply):
    sizes = []
    monkeypatch.setattr(pipeline.Pipeline, "submit", lambda *given: sizes.append(given[-1]))
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64," + "A" * 10**6}}
    chain = ScriptedModel(reply) | person_parser()
    outcome_of(chain.invoke, [HumanMessage([image])], {"callbacks": [ParseWatch()]})
    assert [size // 10**6 for size in sizes] == [1]


@pytest.mark.parametrize("reply", [GOOD, NO_AGE])
def test_queued_chinese_takes_two_bytes_a_character(monkeypatch, reply):
    sizes = []
    monkeypatch.setattr(pipeline.Pipeline, "submit", lambda *given: sizes.append(given[-1]))
    chain = ScriptedModel(reply, reply) | person_parser()
    for letter in "a文":
        outcome_of(chain.invoke, letter * 10**6, {"callbacks": [ParseWatch()]})
    assert sizes[1] / sizes[0] == pytest.approx(2, abs=0.1)


def test_a_queued_call_counts_its_metadata_and_what_its_template_holds(monkeypatch):
    sizes = []
    monkeypatch.setattr(pipeline.Pipeline, "submit", lambda *given: sizes.append(given[-1]))
    chain = PROMPT.partial(scan="A" * 10**6) | ScriptedModel(GOOD) | person_parser()
    chain.invoke(INPUT, {"callbacks": [ParseWatch()], "metadata": {"scan": "B" * 10**6}})
    assert [size // 10**6 for size in sizes] == [2]


def test_an_error_without_an_output_takes_places_for_its_frames(monkeypatch):
    sizes = []
    monkeypatch.setattr(pipeline.Pipeline, "submit", lambda *given: sizes.append(given[-1]))
    chain, handler = ScriptedModel(ConnectionError("reset")) | person_parser(), ParseWatch()
    outcome_of(chain.invoke, "Ada is 36.", {"callbacks": [handler]})
    handler.flush()
    assert [size > pipeline._BYTES_A_PLACE for size in sizes] == [True]
