"""Runs in Airflow's environment, and writes as JSON what its scheduler would make of a project's DAGs."""

import json
import sys
from datetime import timedelta
from pathlib import Path

from airflow.serialization.serialized_objects import DagSerialization
from tarn_airflow import Project, pipeline_dags

project, output, count = sys.argv[1:]


def describe(dag):
    stored = DagSerialization.from_dict(json.loads(json.dumps(DagSerialization.to_dict(dag))))
    runs, info = [], None
    while len(runs) < int(count) and (info := stored.next_dagrun_info(last_automated_run_info=info)):
        manual = stored.timetable.infer_manual_data_interval(run_after=info.run_after)
        runs.append({"interval": info.data_interval, "run_after": info.run_after, "manual": manual})
    return {
        "runs": runs,
        "slot_from": {task.task_id: task.slot_from for task in dag.tasks},
        "tasks": {task.task_id: getattr(task, "flags", None) for task in dag.topological_sort()},
        "after": {task.task_id: sorted(task.upstream_task_ids) for task in dag.tasks},
        "assets": [asset.uri for task in dag.tasks for asset in task.outlets],
        "retries": dag.tasks[0].retries,
        "tags": sorted(dag.tags),
        **{
            key: getattr(dag, key)
            for key in ("catchup", "max_active_runs", "is_paused_upon_creation", "doc_md")
        },
    }


dags = pipeline_dags(
    Project(project),
    prefix="lake.",
    exclude={"left_out"},
    crawl_timeout=timedelta(minutes=2),
    default_args={"retries": 3},
    max_active_runs=4,
    catchup=True,
)
Path(output).write_text(json.dumps({name: describe(dag) for name, dag in dags.items()}, default=str))
