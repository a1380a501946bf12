"""The tasks of a pipeline's DAG. All are sensors, so that one that must wait holds no worker meanwhile."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from airflow.sdk import BaseSensorOperator, Context, PokeReturnValue
from airflow.sdk.exceptions import AirflowFailException

from tarn_airflow.inputs import reason_to_wait
from tarn_airflow.project import BAD_USAGE, POSTPONED, Pipeline, Project, TarnError
from tarn_airflow.slots import slot_asked_for, slot_of


class _SlotTask(BaseSensorOperator):
    """Returns an object with `slot`. A task takes that from the earlier task `slot_from`, if it has one."""

    def __init__(
        self, *, project: Project, pipeline: Pipeline, slot_from: str | None = None, **options: Any
    ) -> None:
        super().__init__(mode="reschedule", **options)
        self.project, self.pipeline, self.slot_from = project, pipeline, slot_from

    def poke(self, context: Context) -> PokeReturnValue:
        try:
            result = self.attempt(self._slot(context))
        except TarnError as error:
            if error.status == BAD_USAGE:  # No retry can fix it.
                raise AirflowFailException(str(error)) from None
            if error.status != POSTPONED:
                raise
            result = None
        return PokeReturnValue(result is not None, result)

    def attempt(self, slot: datetime | None) -> dict[str, Any] | None:
        """The task's result, or None if it must wait."""
        raise NotImplementedError

    def on_kill(self) -> None:
        self.project.stop()

    def _slot(self, context: Context) -> datetime | None:
        """None leaves the choice to Tarn."""
        # There is no result if that task was marked as done by hand.
        if self.slot_from and (first := context["ti"].xcom_pull(task_ids=self.slot_from)):
            return datetime.fromisoformat(first["slot"])
        # The one follows its parent's latest crawl, and the other goes on to the present.
        if (self.pipeline.parent and not self.pipeline.timetable) or self.pipeline.is_continuous:
            return slot_asked_for(context)
        return slot_of(context)


class RunStage(_SlotTask):
    """One stage of `tarn run`. Its result is the command's: `run_id`, `slot`, `raw` and so on."""

    def __init__(self, *, stage: str, flags: Sequence[str] = (), **options: Any) -> None:
        super().__init__(**options)
        self.stage, self.flags = stage, flags

    def attempt(self, slot: datetime | None) -> dict[str, Any]:
        at = ("--slot", slot.isoformat()) if slot else ()
        result = self.project.call("run", self.pipeline.name, *at, "--stage", self.stage, *self.flags)
        # A leader's own result is followed by those of its streams.
        return dict(result[0] if isinstance(result, list) else result)


class DiscoverStreams(_SlotTask):
    """Runs a whole file whose streams are not known yet. Each gets its tasks when the DAG is next parsed."""

    def attempt(self, slot: datetime | None) -> dict[str, Any]:
        at = ("--slot", slot.isoformat()) if slot else ()
        return {"runs": self.project.call("run", self.pipeline.name, *at)}


class WaitForInputs(_SlotTask):
    """Holds a scheduled transform, or a `for_each` child, until the pipelines that it reads have run."""

    def __init__(self, *, inputs: Sequence[Pipeline], **options: Any) -> None:
        super().__init__(**options)
        self.inputs = inputs

    def attempt(self, slot: datetime | None) -> dict[str, Any] | None:
        assert slot, "a scheduled pipeline always has one"
        for source in self.inputs:
            if reason := reason_to_wait(self.project, self.pipeline, slot, source):
                self.log.info("Waiting for %s: %s", source.name, reason)
                return None
        return {"slot": slot.isoformat()}
