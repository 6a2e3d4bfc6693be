"""However a process ends, its calls are stored, and it ends as it would have without us."""

import signal
import subprocess
from signal import SIGHUP, SIGINT, SIGTERM
from textwrap import dedent

import pytest

from tests.servers import running_python
from tests.support import python, stored_calls

START = """
import os, signal, sys, threading, time, warnings
import parsewatch

warnings.filterwarnings("ignore", "This process .* is multi-threaded")

def record(handler):
    handler.record({"chain": "course", "attempts": [{"output": "no"}]})

def stop(*_):
    os.kill(os.getpid(), signal.SIGTERM)
"""
WITHOUT_LANGCHAIN = START + "sys.modules['langchain_core'] = None\n"  # it starts sooner
WATCHING = WITHOUT_LANGCHAIN + "handler = parsewatch.watch(); record(handler)\n"


def ending(start, script):
    """The exit status, what was printed, and the number of calls in the warehouse."""
    done = python(start + dedent(script), check=False)
    assert done.stderr == ""
    return done.returncode, done.stdout.split(), len(stored_calls())


@pytest.mark.parametrize(
    ("script", "status"),
    [
        ("stop()", -SIGTERM),
        ("signal.raise_signal(signal.SIGHUP)", -SIGHUP),
        ("signal.signal(2, signal.SIG_DFL); signal.raise_signal(2)", -SIGINT),
        ("os._exit(7)", 7),
        ("_exit(7)", 7),
        ("os.execlp('sh', 'sh', '-c', 'exit 7')", 7),
    ],
)
def test_the_process_goes_no_further_and_keeps_its_status(script, status):
    undo_nohup = "import signal; signal.signal(signal.SIGHUP, signal.SIG_DFL)\n"
    start = undo_nohup + "from os import _exit\n" + WATCHING
    assert ending(start, f"{script}; print('alive', flush=True)") == (status, [], 1)


def test_an_exit_that_python_refuses_changes_nothing():
    script = """
        try:
            os._exit(None)
        except TypeError:
            record(handler)
        stop()
    """
    assert ending(WATCHING, script) == (-SIGTERM, [], 2)


def test_ctrl_c_still_ends_python_by_sigint():
    done = python(WATCHING + "raise KeyboardInterrupt", check=False)
    assert (done.returncode, len(stored_calls())) == (-SIGINT, 1)


def test_the_host_sees_its_own_handlers_and_none_of_ours():
    script = """
        import pickle
        before = lambda *_: print("before")
        signal.signal(signal.SIGHUP, before)
        record(parsewatch.watch())
        assert signal.getsignal(signal.SIGHUP) is before
        assert signal.getsignal(signal.SIGTERM) is signal.SIG_DFL
        assert signal.set_wakeup_fd(-1) == -1
        assert pickle.loads(pickle.dumps(os._exit)) is os._exit

        def once(*_):
            print("after")
            signal.signal(signal.SIGTERM, previous)

        previous = signal.signal(signal.SIGTERM, once)
        assert previous is signal.SIG_DFL
        signal.raise_signal(signal.SIGHUP)
        stop()
        time.sleep(1)
        print("alive", flush=True)
        stop()
    """
    assert ending(WITHOUT_LANGCHAIN, script) == (-SIGTERM, ["before", "after", "alive"], 1)


def test_an_event_loop_keeps_the_signals_that_it_had():
    script = """
        import asyncio

        async def main():
            stopped = asyncio.Event()
            asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stopped.set)
            record(parsewatch.watch())
            stop()
            await stopped.wait()

        asyncio.run(main())
        print("alive", flush=True)
        stop()
    """
    assert ending(WITHOUT_LANGCHAIN, script) == (-SIGTERM, ["alive"], 1)


@pytest.mark.parametrize(
    ("first", "wait"),
    [
        ("parsewatch.watch()", "hashlib.pbkdf2_hmac('md5', b'', b'', 2**31 - 1)"),
        (
            "parsewatch.watch(); signal.signal(15, signal.signal(15, print))",
            "hashlib.pbkdf2_hmac('md5', b'', b'', 2**31 - 1)",
        ),
        ("signal.signal(2, signal.SIG_IGN)", "time.sleep(600)"),
        ("", "while True: pass"),
    ],
    ids=[
        "main thread in C",
        "in C, default restored",
        "watch while it sleeps",
        "watch while it works",
    ],
)
def test_a_stop_does_not_depend_on_the_main_thread(first, wait):
    script = f"""
        import hashlib

        def work():
            record(parsewatch.watch())
            stop()

        {first}
        threading.Timer(0.3, work).start()
        {wait}
    """
    assert ending(WITHOUT_LANGCHAIN, script) == (-SIGTERM, [], 1)


@pytest.mark.parametrize(
    ("handler", "status"),
    [("signal.SIG_DFL", -SIGTERM), ("lambda *_: os._exit(7)", 7), ("lambda *_: sys.exit(7)", 7)],
)
def test_a_signal_while_the_main_thread_prepares_calls(handler, status):
    script = f"""
        from parsewatch.collector import pipeline
        pipeline.TICK_SECONDS = 600
        signal.signal(signal.SIGTERM, {handler})
        signals = [stop]

        def mask(text):
            while signals:
                signals.pop()()
            return text

        handler = parsewatch.watch(mask=mask)
        for _ in range(5):
            record(handler)
        handler.flush(60)
    """
    assert ending(WITHOUT_LANGCHAIN, script) == (status, [], 5)


def test_a_signal_while_the_main_thread_imports_what_delivery_needs():
    script = """
        class Finder:
            def find_spec(self, name, *_):
                if name == "sqlalchemy.engine":
                    record(handler)
                    stop()

        handler = parsewatch.watch()
        sys.meta_path.insert(0, Finder())
        import sqlalchemy
    """
    assert ending(WITHOUT_LANGCHAIN, script) == (-SIGTERM, [], 1)


def test_a_stop_waits_for_no_hung_mask():
    script = """
        from parsewatch.collector.stopping import ending
        ending.LONGEST_STOP_SECONDS = 0.5
        record(parsewatch.watch(mask=lambda text: time.sleep(600)))
        stop()
    """
    assert ending(WITHOUT_LANGCHAIN, script)[0] == -SIGTERM


def test_busy_threads_finish_no_call_that_is_not_stored():
    script = """
from tests.collector.programs import PARSER, extract
parsewatch.watch()

def keep_working():
    while True:
        extract(1)
        os.write(1, b"chain\\n")
        PARSER.parse('{"name": "a", "credit": 3}')
        os.write(1, b"bare\\n")

for _ in range(2):
    threading.Thread(target=keep_working).start()
keep_working()
"""
    with running_python("-c", START + script, stdout=subprocess.PIPE) as process:
        finished = [process.stdout.readline() for _ in range(100)]
        process.terminate()
        finished += process.stdout.readlines()
        assert process.wait(60) == -signal.SIGTERM
    # Each thread may have finished a call, and been about to say so.
    assert 0 <= len(stored_calls()) - len(finished) <= 3


def test_children_that_are_stopped_as_they_start_die_and_leave_the_parent_alone():
    script = """
        for _ in range(10):
            if not (child := os.fork()):
                time.sleep(600)
            os.kill(child, signal.SIGTERM)
            assert os.waitpid(child, 0)[1] == signal.SIGTERM
        time.sleep(0.5)
    """
    assert ending(WATCHING, script) == (0, [], 1)


def test_a_child_of_the_thread_that_watches_is_stopped_without_its_parent():
    script = """
        def work():
            handler = parsewatch.watch()
            if not os.fork():
                record(handler)
                stop()
            print(os.wait()[1], flush=True)
            os._exit(7)

        threading.Timer(0.3, work).start()
        time.sleep(600)
    """
    assert ending(WITHOUT_LANGCHAIN, script) == (7, [str(int(SIGTERM))], 1)


def test_a_daemon_that_closes_its_descriptors_gets_no_stray_bytes(tmp_path):
    script = f"""
        if not os.fork():
            os.closerange(3, 256)
            files = [open({str(tmp_path / "log")!r}, "a") for _ in range(20)]
            time.sleep(1)
            record(handler)
            stop()
        print(os.wait()[1])
    """
    assert ending(WATCHING, script) == (0, [str(int(SIGTERM))], 2)
    assert (tmp_path / "log").read_text() == ""


def test_a_parse_in_a_later_exit_hook_is_stored():
    script = """
        import atexit
        from tests.collector.served import work
        atexit.register(work)
        parsewatch.watch()
    """
    assert ending(START, script) == (0, [], 2)


def test_a_host_that_blocks_a_signal_and_waits_for_it_gets_it():
    script = """
        handler.flush(60)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
        stop()
        time.sleep(0.3)
        print(signal.sigwait([signal.SIGTERM]).name)
    """
    assert ending(WATCHING, script) == (0, ["SIGTERM"], 1)
