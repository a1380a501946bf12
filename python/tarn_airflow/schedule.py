"""Tarn's reading of a schedule, as in src/base/cron.cc.

Airflow's own differs where clocks change and where both day fields are set, and Tarn refuses a slot that is
off its schedule. Asking the binary is no option, since this runs inside Airflow's scheduler.
"""

import re
from bisect import bisect_left, bisect_right
from datetime import UTC, date, datetime, time, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

INSTANT = timedelta(microseconds=1)
_DAY = timedelta(days=1)
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_UNITS = {"ms": "milliseconds", "s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_WEEKDAYS = ("sun", "mon", "tue", "wed", "thu", "fri", "sat")
_SHORTHANDS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}


class Slot(NamedTuple):
    start: datetime
    end: datetime


def utc(moment: datetime) -> datetime:
    """As a plain datetime. Airflow's are Pendulum's, whose arithmetic drops any zone but its own."""
    return datetime.fromisoformat(moment.isoformat()).astimezone(UTC)


def _parse_field(text: str, first: int, last: int, words: tuple[str, ...] = ()) -> set[int]:
    values: set[int] = set()
    for item in text.split(","):
        span, _, step = item.partition("/")
        low, high = first, last
        if span != "*":
            ends = [first + words.index(end) if end in words else int(end) for end in span.split("-")]
            low = ends[0]
            if not span.endswith("-sun") and (len(ends) > 1 or not step):
                high = ends[-1]
        if not first <= low <= high <= last:
            raise ValueError(f"`{item}` is not within {first}-{last}")
        values.update(range(low, high + 1, int(step or 1)))
    return values


def _parse_period(text: str) -> timedelta:
    part = r"\s*([\d.]+)\s*(ms|[smhdw])"
    parts = re.findall(part, text) if re.fullmatch(f"(?:{part})+", text) else []
    period = sum((timedelta(**{_UNITS[unit]: float(number)}) for number, unit in parts), timedelta())
    if not period or period.microseconds:
        raise ValueError(f"@every takes a whole number of seconds, and at least 1s, not `{text.strip()}`")
    return period


class Schedule:
    """Its firing times cut time into slots with no gap and no overlap. All results are in UTC."""

    def __init__(self, cron: str, timezone: str = "UTC") -> None:
        text = cron.strip().lower()
        self.period = _parse_period(text.removeprefix("@every")) if text.startswith("@every") else None
        if self.period:
            return
        fields = _SHORTHANDS.get(text, text).split()
        if len(fields) != 5:
            raise ValueError(f"`{cron}` is not a cron schedule; it needs five fields")
        minutes, hours, days, months, weekdays = fields
        self._minutes = _parse_field(minutes, 0, 59)
        self._hours = _parse_field(hours, 0, 23)
        self._days = _parse_field(days, 1, 31)
        self._months = _parse_field(months, 1, 12, _MONTHS)
        self._weekdays = {day % 7 for day in _parse_field(weekdays, 0, 7, _WEEKDAYS)}
        self._either_day_field = not days.startswith("*") and not weekdays.startswith("*")
        self._zone = ZoneInfo(timezone)
        # Every date falls on every weekday within 28 years. This check is what makes the searches end.
        if not any(self._fires_on(date(2000, 1, 1) + n * _DAY) for n in range(28 * 366)):
            raise ValueError(f"`{cron}` never fires: no month has that day")

    def first_after(self, moment: datetime) -> datetime:
        if self.period:
            return self.last_at_or_before(moment) + self.period
        day = moment.astimezone(self._zone).date() - _DAY
        while True:
            firings = self._firings(day)
            if (index := bisect_right(firings, moment)) < len(firings):
                return firings[index]
            day += _DAY

    def last_at_or_before(self, moment: datetime) -> datetime:
        if self.period:
            return _EPOCH + (utc(moment) - _EPOCH) // self.period * self.period
        day = moment.astimezone(self._zone).date() + _DAY
        while True:
            firings = self._firings(day)
            if index := bisect_right(firings, moment):
                return firings[index - 1]
            day -= _DAY

    def latest_finished(self, moment: datetime) -> Slot:
        end = self.last_at_or_before(moment)
        return Slot(self.last_at_or_before(end - INSTANT), end)

    def _fires_on(self, day: date) -> bool:
        matches = day.day in self._days, day.isoweekday() % 7 in self._weekdays
        return day.month in self._months and (any(matches) if self._either_day_field else all(matches))

    def _firings(self, day: date) -> list[datetime]:
        if not self._fires_on(day):
            return []
        times = (time(hour, minute) for hour in self._hours for minute in self._minutes)
        return sorted(moment for at in times for moment in self._moments(datetime.combine(day, at)))

    def _moments(self, wall: datetime) -> list[datetime]:
        """When a time on the zone's clocks fires."""
        before, after = (wall.replace(tzinfo=self._zone, fold=fold).astimezone(UTC) for fold in (0, 1))
        if before < after and len(self._hours) == 24:  # It comes twice, and the schedule keeps its pace.
            return [before, after]
        if before <= after:
            return [before]

        # It is skipped, and fires at the second in which the clocks move.
        def clock(seconds: int) -> datetime:
            return datetime.fromtimestamp(seconds, self._zone).replace(tzinfo=None)

        gap = range(int(after.timestamp()), int(before.timestamp()) + 1)
        return [datetime.fromtimestamp(gap[bisect_left(gap, wall, key=clock)], UTC)]
