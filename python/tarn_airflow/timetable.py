"""A timetable whose data intervals are Tarn's slots."""

from datetime import UTC, datetime, timedelta
from typing import Any

import pendulum
from airflow.timetables.base import DagRunInfo, DataInterval, TimeRestriction, Timetable

from tarn_airflow.schedule import INSTANT, Schedule, Slot, utc


class SlotTimetable(Timetable):
    """Runs each slot once it has ended and `delay` has passed. The logical date is the slot's start.

    A plain cron string would not do: Airflow 3 gives its runs an empty interval at the firing time.
    With `@every` it never catches up, since one run brings all that was missed.
    """

    def __init__(self, cron: str, timezone: str = "UTC", delay: timedelta = timedelta()) -> None:
        self.cron, self.timezone, self.delay = cron, timezone, delay
        self.schedule = Schedule(cron, timezone)
        self.description = f"After each slot of {cron} in {timezone}" + (f", plus {delay}" if delay else "")

    @property
    def summary(self) -> str:
        return self.cron

    def serialize(self) -> dict[str, Any]:
        return {"cron": self.cron, "timezone": self.timezone, "delay": self.delay.total_seconds()}

    @classmethod
    def deserialize(cls, data: dict[str, Any]) -> "SlotTimetable":
        return cls(data["cron"], data["timezone"], timedelta(seconds=data["delay"]))

    def latest_due(self, moment: datetime) -> Slot:
        return self.schedule.latest_finished(utc(moment) - self.delay)

    def infer_manual_data_interval(self, *, run_after: pendulum.DateTime) -> DataInterval:
        return _interval(self.latest_due(run_after))

    def next_dagrun_info(
        self, *, last_automated_data_interval: DataInterval | None, restriction: TimeRestriction
    ) -> DagRunInfo | None:
        bounds: list[datetime] = []
        if restriction.earliest:
            bounds.append(restriction.earliest)
        if last_automated_data_interval:
            # After a change of schedule this leaves out a slot that overlaps the last, as Tarn does.
            bounds += [last_automated_data_interval.end, utc(last_automated_data_interval.start) + INSTANT]
        if not restriction.catchup or not bounds or self.schedule.period:
            bounds.append(self.latest_due(datetime.now(UTC)).start)
        start = self.schedule.first_after(utc(max(bounds)) - INSTANT)
        if restriction.latest and start > restriction.latest:
            return None
        slot = Slot(start, self.schedule.first_after(start))
        return DagRunInfo(run_after=pendulum.instance(slot.end + self.delay), data_interval=_interval(slot))


def _interval(slot: Slot) -> DataInterval:
    return DataInterval(pendulum.instance(slot.start), pendulum.instance(slot.end))
