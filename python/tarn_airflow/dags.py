"""Turns pipeline files into DAGs."""

import math
import os
import re
from collections.abc import Collection
from contextlib import nullcontext
from datetime import timedelta
from typing import Any
from urllib.parse import quote

from airflow.sdk import DAG, Asset, BaseOperator, TaskGroup, chain

from tarn_airflow.project import Pipeline, Project
from tarn_airflow.slots import slot_param
from tarn_airflow.tasks import DiscoverStreams, RunStage, WaitForInputs

CRAWL_TIMEOUT = timedelta(minutes=30)

# A DAG's `default_args` override these one by one.
_TASK_DEFAULTS = {
    "retries": 8,
    "retry_delay": timedelta(seconds=30),
    "retry_exponential_backoff": 2.0,
    "max_retry_delay": timedelta(minutes=30),
    "execution_timeout": timedelta(hours=6),
    # How often, and for how long, a task tries again while it waits for a budget or an input.
    "poke_interval": timedelta(minutes=1),
    "timeout": timedelta(days=7),
}


def pipeline_dags(
    project: Project,
    *,
    prefix: str = "",
    exclude: Collection[str] = (),
    crawl_timeout: timedelta = CRAWL_TIMEOUT,
    **options: Any,
) -> dict[str, DAG]:
    """A DAG for each pipeline file, by its id: `prefix` and the file's name. `options` go to each `DAG`.

    Airflow finds the DAGs by itself; the caller need not keep them.
    """
    pipelines, dags = project.pipelines(), {}
    groups = _groups([one for one in pipelines.values() if not {one.name, one.file} & set(exclude)])
    for name, members in sorted(groups.items()):
        # An id that Airflow refuses would take down every DAG of the file.
        dag_id = re.sub(r"[^\w.-]|(?<=\.)\.", "_", prefix + name)[:240]
        while dag_id != prefix + name and (dag_id in dags or dag_id.removeprefix(prefix) in groups):
            dag_id += "_"
        dags[dag_id] = _build(project, pipelines, members, dag_id, crawl_timeout, options)
    return dags


def pipeline_dag(
    project: Project,
    name: str,
    *,
    dag_id: str | None = None,
    crawl_timeout: timedelta = CRAWL_TIMEOUT,
    **options: Any,
) -> DAG:
    """The DAG of one pipeline, or of a file's streams. `options` go to `DAG`."""
    pipelines = project.pipelines()
    members = [pipelines[name]] if name in pipelines else _groups(pipelines.values()).get(name)
    if not members:
        raise ValueError(f"there is no pipelines/{name}.yaml in {project.folder}")
    return _build(project, pipelines, members, dag_id or name, crawl_timeout, options)


def _groups(pipelines: Collection[Pipeline]) -> dict[str, list[Pipeline]]:
    """By the name of their DAG. A stream whose timing is not the usual one of its file has its own."""
    files: dict[str, list[Pipeline]] = {}
    for pipeline in pipelines:
        files.setdefault(pipeline.file, []).append(pipeline)
    groups: dict[str, list[Pipeline]] = {}
    for file, members in files.items():
        if leaders := [one for one in members if one.is_leader]:
            groups[file] = leaders  # Its runs are those of all its streams.
            continue
        timings = [one.timing for one in members if not one.error]
        usual = max(timings, key=timings.count, default=None)
        for one in members:
            groups.setdefault(file if one.error or one.timing == usual else one.name, []).append(one)
    return groups


def _build(
    project: Project,
    pipelines: dict[str, Pipeline],
    members: list[Pipeline],
    dag_id: str,
    crawl_timeout: timedelta,
    options: dict[str, Any],
) -> DAG:
    names = {one.name for one in members}
    tasks: dict[str, list[BaseOperator]] = {}
    # A broken pipeline keeps its id and its tasks, so that its history stays in view and can be run again.
    with DAG(dag_id, **_dag_settings(members, options)) as dag:
        for pipeline in members:
            stream = pipeline.name.removeprefix(pipeline.file)[1:]
            with TaskGroup(re.sub(r"[^\w-]", "_", stream)) if stream else nullcontext():
                inputs = [pipelines[other] for other in pipeline.inputs if other not in names]
                tasks[pipeline.name] = _tasks(project, pipeline, inputs, crawl_timeout)
        for pipeline in members:
            for other in names.intersection(pipeline.inputs):
                # Airflow refuses a circle, which transforms that read each other would make.
                if tasks[other][0] not in tasks[pipeline.name][0].get_flat_relatives(upstream=False):
                    chain(tasks[other][-1], tasks[pipeline.name][0])
    return dag


def _tasks(
    project: Project, pipeline: Pipeline, inputs: list[Pipeline], crawl_timeout: timedelta
) -> list[BaseOperator]:
    tasks = list[BaseOperator]()

    def add(kind: type[BaseOperator], task_id: str, **arguments: Any) -> None:
        arguments |= {"project": project, "pipeline": pipeline}
        # Tarn may make a stale result again under a new slot, and the later stages must be of that one.
        stages = [task for task in tasks if isinstance(task, RunStage)]
        first = (stages or tasks)[0].task_id if tasks else None
        tasks.append(kind(task_id=task_id, slot_from=first, **arguments))

    if pipeline.awaits_discovery and not pipeline.is_leader:
        add(DiscoverStreams, "discover_streams")
        return tasks
    inputs = [one for one in inputs if one.name != pipeline.leader]
    if pipeline.timetable and inputs and not pipeline.is_continuous:
        add(WaitForInputs, "wait_for_inputs", inputs=inputs)
    add(RunStage, "push_job", stage="crawl", flags=["--no-wait"])
    timeout = f"{math.ceil(crawl_timeout.total_seconds())}s"
    add(RunStage, "wait_for_completion", stage="crawl", flags=["--timeout", timeout])
    add(RunStage, "publish_nessie_signal", stage="signal")
    if pipeline.loads:
        lake = quote(os.path.basename(project.folder))
        outlets = [Asset(f"tarn://{lake}/{quote(table)}") for table in pipeline.tables]
        add(RunStage, "load", stage="load", outlets=outlets)
    chain(*tasks)
    return tasks


def _dag_settings(members: list[Pipeline], options: dict[str, Any]) -> dict[str, Any]:
    pipeline = min(members, key=lambda one: one.error is not None)
    settings = {"description": pipeline.description, "start_date": pipeline.start, **options}
    settings["default_args"] = _TASK_DEFAULTS | options.get("default_args", {})
    settings["params"] = slot_param() | options.get("params", {})
    settings["tags"] = {"tarn", *options.get("tags", ())}
    # The file has the last word on these, since Tarn refuses runs that go against it.
    settings["schedule"] = pipeline.timetable
    settings["catchup"] = pipeline.catchup and settings["start_date"] is not None
    if pipeline.file != pipeline.name:
        settings["tags"].add(pipeline.file[:100])
    if any(one.is_chain or one.is_leader or one.is_continuous for one in members):
        settings["max_active_runs"] = 1
    if pipeline.paused:
        settings["is_paused_upon_creation"] = True
    if errors := "\n".join(one.error for one in members if one.error):
        settings["tags"].add("broken")
        settings["doc_md"] = f"```\n{errors}\n```"
    if pipeline.error:
        settings["description"] = "The pipeline file is broken, so nothing is scheduled"
    return settings
