"""Uses a predictor that was trained on what `recording.py` wrote."""

from courses import FENCED, UNIT

import parsewatch

predictor = parsewatch.Predictor.load()
good, bad = (
    predictor.predict(chain="courses", model="small", prompt="1", output=output)
    for output in (FENCED, UNIT)
)
assert (good.version, good.high, bad.high) == (1, False, True), (good, bad)
