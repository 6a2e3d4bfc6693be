"""The report as JSON. Rates and shares are fractions, and null where nothing was counted."""

import json
from dataclasses import asdict
from typing import Any

import msgspec

from parsewatch.analysis.alerts.links import link_to_comparison
from parsewatch.analysis.changes import Change
from parsewatch.analysis.comparison import Comparison
from parsewatch.analysis.examples import excerpt
from parsewatch.analysis.failure_types import FailureType
from parsewatch.analysis.formatting import category_of
from parsewatch.analysis.overview import Totals
from parsewatch.analysis.periods import week_name
from parsewatch.analysis.report.summary import summary
from parsewatch.analysis.report.weekly import Fix, WeeklyReport
from parsewatch.analysis.retries import Retries, RetryEconomics
from parsewatch.analysis.statuses import ChainStatus
from parsewatch.warehouse import Scope
from parsewatch.warehouse.days import as_datetime

Json = dict[str, Any]

_OF_A_TYPE = (
    "id key title category fields count share state status fix evidence lost silent recovered"
    " repairable repairable_share tokens retry_tokens chains models prompt_versions first_seen"
    " last_seen"
)


def as_json(report: WeeklyReport) -> str:
    failures = report.now.failure_rate.count
    content = {
        "week": report.week,
        "start": report.period.start,
        "end": report.period.end,
        "in_progress": report.in_progress,
        "simulated": report.simulated,
        "filters": report.filters,
        "summary": summary(report),
        **_totals(report.now),
        "previous_week": {"week": week_name(report.weeks[-2].start), **_totals(report.before)},
        "categories": [
            {"category": name, "label": category_of(name).label, "count": n, "share": n / failures}
            for name, n in report.categories
        ],
        "provider_error_categories": report.provider_errors,
        "failure_types": [type_as_json(each) for each in report.types],
        "top_fixes": [_fix(fix) for fix in report.fixes],
        "retries": _economics(report.retries),
        "chains": [
            {"chain": chain, **_totals(economics.totals), "retries": _economics(economics)}
            for chain, economics in report.retries_by_chain.items()
        ],
        "changes": [_change(*pair) for pair in report.changes],
        "changes_left_out": report.changes_left_out,
    }
    return json.dumps(content, ensure_ascii=False, indent=2, default=str) + "\n"


def type_as_json(failure_type: FailureType) -> Json:
    facts = {name: getattr(failure_type, name) for name in _OF_A_TYPE.split()}
    return facts | {"statuses": [_status(each) for each in failure_type.statuses]}


def _status(said: ChainStatus) -> Json:
    fix = said.comeback or said.confirmation
    confirmation = fix and {
        "verdict": fix.verdict,
        "since": msgspec.to_builtins(fix.start),
        "calls": fix.since.total,
        "failures": fix.since.count,
        "expected": fix.expected,
    }
    return {**msgspec.to_builtins(said.entry), "status": said.status, "confirmation": confirmation}


def _totals(totals: Totals) -> Json:
    rates = ("failure_rate", "success_before_retries", "success_after_retries")
    counts = asdict(totals) | {"failures": totals.failure_rate.count}
    return counts | {name: getattr(totals, name).value for name in rates}


def _fix(fix: Fix) -> Json:
    names = ("id", "title", "count", "retry_tokens")
    example = fix.example and {
        "call": fix.example.call.id,
        "text": "".join(excerpt(fix.example.failed)),
    }
    saving = {
        n: getattr(fix.saving, n) for n in ("calls", "alone", "lost", "retry_tokens", "is_estimate")
    }
    companions = [
        {
            "id": each.id,
            "title": each.description.title,
            "fields": each.description.fields,
            "share": each.share,
        }
        for each in fix.saving.companions
    ]
    return {name: getattr(fix.failure_type, name) for name in names} | {
        "fix": fix.advice,
        "saves": saving,
        "together_with": companions,
        "example": example,
        "cure": asdict(fix.cure),
    }


def _retries(retries: Retries) -> Json:
    return {
        "attempts": retries.recovery.total,
        "recovered": retries.recovery.count,
        "tokens": retries.tokens,
        "latency_ms": retries.latency_ms,
        "cost_usd": retries.cost,
        "unpriced": retries.unpriced,
    }


def _economics(economics: RetryEconomics) -> Json:
    def by(name: str) -> list[Json]:
        groups = getattr(economics, f"by_{name}")
        return [{name: key, **_retries(retries)} for key, retries in groups.items()]

    return {
        **_retries(economics.retries),
        "carried_through_provider_errors": economics.carried,
        "max_retries": economics.max_retries,
        "reason": economics.reason,
        "curve": [
            {"retry": step.retry, **_retries(step.retries), "success": step.success}
            for step in economics.curve
        ],
        "wasted_categories": list(economics.wasted),
        **{f"by_{name}": by(name) for name in ("category", "mechanism", "model", "temperature")},
    }


def _window(scope: Scope) -> Json:
    since, until = (as_datetime(time).isoformat() for time in scope.times)
    return {"since": since, "until": until}


def _change(change: Change, effect: Comparison) -> Json:
    return {
        **{name: getattr(change, name) for name in ("day", "app", "chain", "kind", "old", "new")},
        "time": change.time.isoformat(),
        "side_by_side": change.side_by_side,
        "link": link_to_comparison(change),
        "verdict": effect.verdict,
        "summary": effect.summary,
        "before": _totals(effect.before) | _window(change.before),
        "after": _totals(effect.after) | _window(change.after),
        "compared_rates": effect.rates,
        "difference_interval": effect.difference,
        "failure_types": [
            {"id": t.id, "title": t.title, "movement": t.movement}
            | {"before": t.before.count, "after": t.after.count}
            for t in effect.types
        ],
    }
