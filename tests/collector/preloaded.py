"""What gunicorn preloads: the master records, then forks."""

import parsewatch
from tests.collector.programs import application, extract

__all__ = ["application"]

handler = parsewatch.watch()
extract(10)
handler.flush()
extract(10)
