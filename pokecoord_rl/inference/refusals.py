"""Reads a server's error: what kind it is, and how long it asks us to wait. No standard covers the wording."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

TOO_LONG = re.compile("context[ _]length|context size|context window|maximum model length", re.I)
NO_SYSTEM_ROLE = re.compile(
    r"system\W+(?:role|message|prompt|instruction)|role\W.{0,60}system|roles must alternate|developer instruction", re.I
)
FILTERED = re.compile(
    r"content.?(?:filter|policy|management|moderation|exists risk)|ResponsibleAIPolicy|data.?inspection.?failed"
    r"|(?:was|been|is) flagged|(?:inappropriate|prohibited|sensitive|unsafe).content"
    r"|blocked.{0,30}(?:safety|guardrail)",
    re.I,
)
_QUOTA = re.compile(
    r"insufficient.(?:quota|balance|credit|funds)|quota.{0,30}(?:spent|exhausted|used up|exceeded|reached)"
    r"|(?:exceeded|exhausted|reached|out of|used all).{0,30}(?:quota|credits)|(?:hard|spend|spending).limit"
    r"|credit balance|per.?day|(?:daily|monthly).{0,20}limit",
    re.I,
)
_SOON_OVER = re.compile(r"per.?(?:min|sec)|(?:retry|try again) (?:in|after) [\d.]+ ?(?:ms|s)", re.I)


def quota_is_spent(problem: str) -> bool:
    """Some services also call their limit for each minute a quota."""
    return bool(_QUOTA.search(problem)) and not _SOON_OVER.search(problem)


def _date(text: str) -> datetime | None:
    try:
        date = parsedate_to_datetime(text)
    except ValueError:
        return None
    return date if date.tzinfo else date.replace(tzinfo=UTC)


def seconds_to_wait(headers: Mapping[str, str]) -> float:
    """A date counts from the server's own clock, which may not be ours."""
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        if (number := headers.get(name, "")).replace(".", "", 1).isdecimal():
            return float(number) * unit
    until, now = _date(headers.get("retry-after", "")), _date(headers.get("date", "")) or datetime.now(UTC)
    return max(0.0, (until - now).total_seconds()) if until else 0.0
