"""Opens a file to import, and tells from its start what it is, if not records."""

import gzip
import io
import re
import zlib
from contextlib import suppress
from typing import IO

from parsewatch.settings import ParsewatchError

LISTS = ("resourceSpans", "batches", "observations", "data", "runs", "spans")
"""The keys under which a document may list its rows."""
_HEAD_BYTES = 2**18
_TRACE_FILES = {
    "otlp": "OpenTelemetry traces",
    "langfuse": "a Langfuse export",
    "langsmith": "a LangSmith export",
    "phoenix": "a Phoenix export",
}
_ADVICE = {
    **{
        kind: f"The file holds {name}. Import it with `--format {kind}`."
        for kind, name in _TRACE_FILES.items()
    },
    "own_csv": "The file is parsewatch's own CSV, which is for spreadsheets and cannot be imported."
    " Use `parsewatch export --format jsonl`.",
    "langfuse_traces": "The file lists Langfuse's traces without their observations. Export the"
    " observations, and import them with `--format langfuse`.",
    "parquet": "The file is Parquet. Add `--format langfuse`, `langsmith` or `phoenix`.",
    "table": "The file is a table. `import` takes JSON Lines, or traces with `--format`.",
    "zip": "The file is a zip archive or a workbook. Unpack it, or save it as CSV.",
}
# The first kind that has all the keys of one of its sets. Keys are in the form of `plain_key`.
_MARKS = {
    "own_csv": [{"chain", "outcome", "attempt", "inputhash"}],
    "otlp": [{"resourcespans"}, {"scopespans"}],
    "langsmith": [{"runtype"}],
    "phoenix": [{"spankind"}, {"context.spanid"}],
    "langfuse": [
        {"observations"},
        {"trace"},
        {"parentobservationid"},
        {"traceid", "starttime", "type"},
    ],
    "langfuse_traces": [{"timestamp", "bookmarked"}],
}
_KEY_OR_BRACE = re.compile(r'"((?:[^"\\]++|\\.)*+)"?(\s*:)?|[{}]')
_HEADER = re.compile(r'(?:"?[\w .:@-]*"?[,;\t]){2,}+"?[\w .:@-]*"?')
_REQUEST = re.compile(rb"(?:[\x00-\x03]...)?\n[\x80-\xff]{0,4}[\x00-\x7f][\n\x12]", re.DOTALL)
_IS_BINARY = re.compile(rb"[\x01-\x08\x12]").search


class SourceFile:
    def __init__(self, file: IO[bytes]) -> None:
        self._file = io.BufferedReader(file, _HEAD_BYTES)  # type: ignore[type-var]
        self._has_been_read = False
        self.can_rewind = file.seekable()
        self._size = 0
        if self.can_rewind:
            start = self._file.tell()
            self._size = self._file.seek(0, io.SEEK_END)
            self._file.seek(start)
        head = self._file.peek(_HEAD_BYTES)
        self._is_gzip = head.startswith(b"\x1f\x8b")
        if self._is_gzip:
            with suppress(zlib.error):  # which reading will tell of
                head = zlib.decompressobj(wbits=31).decompress(head, _HEAD_BYTES)
        self.head = head
        self.is_protobuf = bool(_REQUEST.match(head) and _IS_BINARY(head))
        self.encoding = "utf-16" if head.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8-sig"
        self.opening = head.decode(self.encoding, "replace").lstrip()
        self.kind = self._kind()

    def expect(self, trace_format: str | None) -> None:
        """Refuse a file that is not in that format, or with None, one that is not records."""
        is_possible = trace_format and self.kind in (trace_format, "parquet", "table")
        if self.kind and not is_possible:
            raise ParsewatchError(_ADVICE[self.kind])

    def content(self) -> IO[bytes]:
        """From its start, and unpacked."""
        if self._has_been_read:
            self._file.seek(0)
        self._has_been_read = True
        return gzip.GzipFile(fileobj=self._file) if self._is_gzip else self._file  # type: ignore[return-value]

    def share_read(self) -> float:
        """Zero for a pipe, whose end is not known."""
        return self._file.tell() / self._size if self._size else 0.0

    def _kind(self) -> str | None:
        if self.is_protobuf:
            return "otlp"
        for kind, magic in (("parquet", b"PAR1"), ("zip", b"PK\x03\x04")):
            if self.head.startswith(magic):
                return kind
        first_line = self.opening.partition("\n")[0].partition("\r")[0]
        if _HEADER.fullmatch(first_line):
            return _marked(re.split("[,;\t]", first_line.replace('"', ""))) or "table"
        keys = _keys_of_rows(self.opening)
        return None if "attempts" in keys else _marked(keys)


def plain_key(key: object) -> str:
    """Exports spell one key as `trace_id`, `traceId` and `Trace ID`."""
    return str(key).lower().replace("_", "").replace(" ", "")


def _keys_of_rows(opening: str) -> list[str]:
    """Those of the first object and of the rows that it lists. Their data may have any."""
    keys: list[str] = []
    depth, outermost = 0, ""
    for token in _KEY_OR_BRACE.finditer(opening):
        depth += (token[0] == "{") - (token[0] == "}")
        if token[0] == "}" and not depth:
            break
        if token[2] and (depth == 1 or (depth == 2 and outermost in LISTS)):
            keys.append(token[1])
            outermost = token[1] if depth == 1 else outermost
    return keys


def _marked(keys: list[str]) -> str | None:
    plain = set(map(plain_key, keys))
    return next((kind for kind, sets in _MARKS.items() if any(map(plain.issuperset, sets))), None)
