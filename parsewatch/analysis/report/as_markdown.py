"""The report as GitHub-flavoured Markdown."""

import re
from collections.abc import Iterable, Iterator

from parsewatch.analysis.recorded_text import markdown, printable
from parsewatch.analysis.report.document import Card, Cell, Table, figures, sections
from parsewatch.analysis.report.summary import subtitle, summary
from parsewatch.analysis.report.weekly import WeeklyReport

_APPENDIX = "## Appendix"


def as_markdown(report: WeeklyReport) -> str:
    blocks = [f"# {report.title}", markdown(subtitle(report)), markdown(" ".join(summary(report)))]
    if report.now.calls:
        rows = [(f.label, f.now, f.before, f.change, f.note) for f in figures(report)]
        headings = ("Measure", ">This week", ">Week before", ">Change", "This week's counts")
        blocks += ["## Headline", _table(Table(headings, rows))]
    for section in sections(report):
        if section.in_appendix and _APPENDIX not in blocks:
            blocks.append(_APPENDIX)
        blocks.append(f"{'###' if section.in_appendix else '##'} {section.title}")
        for block in section.blocks:
            if isinstance(block, Card):
                blocks += _card(block)
            else:
                blocks.append(_table(block) if isinstance(block, Table) else markdown(block))
    return "\n\n".join(blocks) + "\n"


def _table(table: Table) -> str:
    def line(cells: Iterable[str | Cell]) -> str:
        texts = (cell if isinstance(cell, str) else cell.text for cell in cells)
        return f"| {' | '.join(markdown(text, in_table=True) for text in texts)} |"

    rule = ["--:" if heading.startswith(">") else "---" for heading in table.headings]
    headings = [heading.removeprefix(">") for heading in table.headings]
    return "\n".join(map(line, [headings, rule, *table.rows]))


def _card(card: Card) -> Iterator[str]:
    yield f"### {markdown(card.title)}"
    yield from map(markdown, card.lines)
    if card.link:
        yield f"[Open in the dashboard](<{card.link}>)"
    if card.excerpt:
        yield _fenced("".join(card.excerpt), "text")
    for paste in card.pastes:
        yield from (markdown(paste.caption), _fenced(paste.text, paste.language))


def _fenced(text: str, language: str) -> str:
    fence = "`" + max(["``", *re.findall("`+", text)], key=len)
    return f"{fence}{language}\n{printable(text)}\n{fence}"
