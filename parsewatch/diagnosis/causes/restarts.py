"""An object that breaks off and begins again, as when a server's grammar takes over too late."""

import re

from parsewatch.diagnosis.reading.reader import DELIMITER, Payload, read_sound
from parsewatch.records import Finding

_STRAY_OPENING = re.compile(r'\{\s*+(?:"([^"{]{0,80}+))?(?=\{)')
_FINISHED = re.compile(r"```|\n\}|\}\Z")
_FIRST_KEY = re.compile(r'\{\s*+("[^"]{1,80}")')


def find_restart(text: str, payload: Payload) -> Finding | None:
    start = payload.start
    if stray := _STRAY_OPENING.match(text, start):
        again, is_only_a_brace = stray.end(), not stray[1]
    elif (key := _FIRST_KEY.match(text, start)) and (second := text.find(key[1], key.end())) > 0:
        again, is_only_a_brace = text.rfind("{", 0, second), False
        broken_off = text[start:again].rstrip()
        # An object may hold others like it, and one that was finished may be followed by another.
        if not broken_off or broken_off.endswith((":", "[", ",")) or _FINISHED.search(broken_off):
            return None
    else:
        return None
    whole = read_sound(text, again)
    if whole is None or text[whole.end :].strip("` \r\n"):
        return None
    if is_only_a_brace:
        return Finding(DELIMITER, start=start, end=again + 1, shape="false_start")
    return Finding("envelope.multiple_objects", start=start, end=again + 1, shape="restarted")
