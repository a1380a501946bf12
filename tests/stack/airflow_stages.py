"""Runs in Airflow's environment: does the tasks of one DAG in turn, and writes what they gave as JSON."""

import json
import sys
from datetime import datetime
from pathlib import Path

from tarn_airflow import Project, pipeline_dags

project, name, output = sys.argv[1:]
dags = pipeline_dags(Project(project))
results, slot = {}, None
for task in dags[name].topological_sort():
    if slot is None and not task.pipeline.is_continuous:
        slot = dags[name].timetable.latest_due(datetime.now().astimezone()).start
    results[task.task_id] = task.attempt(slot)
    slot = datetime.fromisoformat(results[task.task_id]["slot"])
assets = [asset.uri for task in dags[name].tasks for asset in task.outlets]
found = {"dags": sorted(dags), "results": results, "assets": assets, "at_once": dags[name].max_active_runs}
Path(output).write_text(json.dumps(found))
