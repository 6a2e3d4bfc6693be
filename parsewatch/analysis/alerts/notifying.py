"""Sends reports and alerts through Apprise. Addresses hold secrets: none is shown or kept."""

import hashlib
from collections.abc import Sequence
from typing import TYPE_CHECKING

from parsewatch.analysis.attention import Alert
from parsewatch.analysis.recorded_text import chat
from parsewatch.analysis.report import WeeklyReport, render
from parsewatch.analysis.report.summary import subtitle, summary
from parsewatch.plurals import counted
from parsewatch.settings import ParsewatchError

if TYPE_CHECKING:
    from apprise import AttachBase, NotifyBase

MOST_ALERTS_A_MESSAGE = 10


class Address:
    """One place to notify."""

    def __init__(self, url: str, position: int) -> None:
        try:
            from apprise import Apprise
        except ImportError:
            raise ParsewatchError("--notify needs Apprise: pip install apprise") from None
        service = Apprise.instantiate(url)
        if service is None:
            raise ParsewatchError(
                f"Notification address {position} is not one that Apprise knows,"
                " such as slack://…, mailtos://…, feishu://… or jsons://…."
            )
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
            lines += ["", f"{rank}. {fix.failure_type.summary}", fix.failure_type.fix]
        page = None
        if isinstance(self._service, NotifyEmail):
            name = f"parsewatch-{report.week}.html"
            page = AttachMemory(render(report, "html"), name, "text/html")
        return self._send(f"parsewatch: {report.title}", lines, "info", page)

    def send_alerts(self, alerts: Sequence[Alert], simulated: bool) -> bool:
        lines = []
        for alert in alerts[:MOST_ALERTS_A_MESSAGE]:
            lines += [*alert.lines, ""]
        if rest := alerts[MOST_ALERTS_A_MESSAGE:]:
            lines.append(f"And {len(rest):,} more. `parsewatch check` lists them all.")
        title = f"parsewatch: {counted(len(alerts), 'alert')}{' (simulated data)' * simulated}"
        return self._send(title, lines, "warning")

    def _send(
        self, title: str, lines: Sequence[str], level: str, page: "AttachBase | None" = None
    ) -> bool:
        from apprise import Apprise, NotifyFormat, NotifyType

        body = "\n".join(map(chat, lines)).strip()
        sender = Apprise(self._service)
        return bool(sender.notify(body, title, NotifyType(level), NotifyFormat.TEXT, attach=page))


def addresses(urls: Sequence[str] | None) -> list[Address]:
    return [Address(url, position) for position, url in enumerate(dict.fromkeys(urls or ()), 1)]
