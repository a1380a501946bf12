"""Whether a pipeline's input is ready. It goes by Tarn's record of runs, so runs made by hand count too."""

from datetime import datetime

from tarn_airflow.project import Pipeline, Project
from tarn_airflow.schedule import INSTANT

_OVER = {"done", "superseded", "skipped"}
_UNDER_WAY = {"unfinished", "crawled", "signalled", "postponed", "failed"}


def reason_to_wait(project: Project, pipeline: Pipeline, start: datetime, source: Pipeline) -> str | None:
    """Why the slot of `pipeline` at `start` cannot read `source` yet. A gap that has passed is no reason."""
    if not pipeline.timetable or not source.timetable:
        return None
    end, theirs = pipeline.timetable.schedule.first_after(start), source.timetable.schedule
    # A longer slot of the input counts only if it holds this one's records: a table of names that is fetched
    # monthly must not hold up an hourly transform.
    if not (pipeline.is_by_slot and (source.is_by_slot or source.is_chain)):
        end = theirs.last_at_or_before(end)
    last = theirs.last_at_or_before(end - INSTANT)
    if source.start and last < source.start:
        return None
    # Its runs do not tell: an idle stream has none, and those of `@every` have no slots to go by.
    if source.leader or source.is_continuous:
        [status] = project.report("status", source.name)["pipelines"]
        needed = theirs.first_after(last) if not source.is_continuous else end + source.timetable.delay
        if status["fresh_until"] and datetime.fromisoformat(status["fresh_until"]) >= needed:
            return None
        return f"it has not reached {needed.isoformat()}"
    first = min(theirs.last_at_or_before(start), last)

    runs = [(datetime.fromisoformat(run["slot"]), run["status"]) for run in project.call("runs", source.name)]
    if not any(slot >= last and status in _OVER for slot, status in runs):
        return f"its slot {last.isoformat()} is not done"
    for slot, status in runs:
        if first <= slot <= last and status in _UNDER_WAY:
            return f"its slot {slot.isoformat()} is {status}"
    return None
