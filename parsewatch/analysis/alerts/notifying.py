"""Sends reports and alerts through Apprise. Addresses hold secrets: none is shown or kept."""

import hashlib
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from parsewatch.analysis.recorded_text import chat
from parsewatch.analysis.report import WeeklyReport, render
from parsewatch.analysis.report.summary import subtitle, summary
from parsewatch.plurals import counted
from parsewatch.settings import ParsewatchError

if TYPE_CHECKING:
    from apprise import AttachBase, NotifyBase

_ROOM_FOR_A_TITLE = 80


class Address:
    """One place to notify."""

    def __init__(self, url: str, position: int) -> None:
        try:
            from apprise import Apprise, OverflowMode
        except ImportError:
            raise ParsewatchError("--notify needs Apprise: pip install apprise") from None
        service = Apprise.instantiate(url)
        if service is None:
            raise ParsewatchError(
                f"Notification address {position} is not one that Apprise knows,"
                " such as slack://…, mailtos://…, feishu://… or jsons://…."
            )
        if service.overflow_mode == OverflowMode.UPSTREAM:  # it would send what is too long
            service.overflow_mode = OverflowMode.SPLIT
        self._service: NotifyBase = service
        self.name = f"address {position} ({service.service_name})"
        # Enough to tell a user's few addresses apart, and too little to confirm a guess.
        self.tag = hashlib.sha256(url.encode()).hexdigest()[:5]

    def send_report(self, report: WeeklyReport) -> bool:
        """The summary and the top fixes. An e-mail also carries the whole report."""
        from apprise.attachment.memory import AttachMemory
        from apprise.plugins.email import NotifyEmail

        lines = [subtitle(report), "", *summary(report)]
        for rank, fix in enumerate(report.fixes, 1):
            lines += ["", f"{rank}. {fix.failure_type.summary}", fix.words]
        page = None
        if isinstance(self._service, NotifyEmail):
            name = f"parsewatch-{report.week}.html"
            page = AttachMemory(render(report, "html"), name, "text/html")
        return self._send(f"parsewatch: {report.title}", _text(lines), "info", page)

    def send_alerts(
        self, alerts: Sequence[Sequence[str]], *, are_over: bool, simulated: bool
    ) -> Iterator[int]:
        """Each alert is some lines. Gives the places of those that the service took."""
        texts = list(map(_text, alerts))
        for places in self._messages(texts):
            title = f"parsewatch: {counted(len(places), 'alert')}{' ended' * are_over}"
            title += " (simulated data)" * simulated
            body = "\n\n".join(filter(None, (texts[place] for place in places)))
            if not self._send(title, body, "success" if are_over else "warning"):
                return
            yield from places

    def _messages(self, texts: Sequence[str]) -> list[list[int]]:
        """As many whole texts in each as fit. Apprise splits one that is too long by itself."""
        messages: list[list[int]] = []
        room = 0
        for place, text in enumerate(texts):
            size = len(text.encode() if self._service.maxlen_in_bytes else text) + len("\n\n")
            if text and (size > room or self._service.body_max_line_count):
                messages.append([])
                room = self._service.body_maxlen - _ROOM_FOR_A_TITLE
            messages[-1].append(place)
            room -= size
        return messages

    def _send(self, title: str, body: str, level: str, page: "AttachBase | None" = None) -> bool:
        from apprise import Apprise, NotifyFormat, NotifyType

        sender = Apprise(self._service)
        return bool(sender.notify(body, title, NotifyType(level), NotifyFormat.TEXT, attach=page))


def _text(lines: Sequence[str]) -> str:
    return "\n".join(map(chat, lines)).strip()


def addresses(urls: Sequence[str] | None) -> list[Address]:
    return [Address(url, position) for position, url in enumerate(dict.fromkeys(urls or ()), 1)]
