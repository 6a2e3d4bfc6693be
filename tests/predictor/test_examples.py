import re
import runpy
from pathlib import Path

EXAMPLES = Path(__file__).parents[2] / "examples"


def printed(name, capsys):
    runpy.run_path(str(EXAMPLES / name), run_name="__main__")
    return capsys.readouterr().out


def test_routing_avoids_the_failures_with_a_minority_of_the_requests(capsys):
    routed, total, after, before = map(int, re.findall(r"\d+", printed("route_by_risk.py", capsys)))
    assert 0 < routed < total / 2
    assert after < before / 5


def test_the_guard_stops_only_the_doomed_stream_and_does_so_early(capsys):
    passed, stopped = printed("streaming_guard.py", capsys).splitlines()
    seen, whole = map(int, re.search(r"(\d+) of (\d+)", stopped).groups())
    assert passed.startswith("Let all")
    assert seen < whole / 4
    assert "quote" in stopped
