"""The job of job.json, for Inspect AI. Like the cell, it never calls its model."""

import json
from pathlib import Path

from inspect_ai import Task, task
from inspect_ai.dataset import Sample
from inspect_ai.scorer import CORRECT, INCORRECT, Score, accuracy, scorer
from inspect_ai.solver import solver
from inspect_ai.util import sandbox

JOB = json.loads(Path("job.json").read_text())


@solver
def run_command():
    async def solve(state, generate):
        await sandbox().exec(["sh", "-c", JOB["command"]])
        return state

    return solve


@scorer(metrics=[accuracy()])
def shell_judge(script):
    async def score(state, target):
        result = await sandbox().exec(["sh", "-c", script])
        return Score(value=CORRECT if result.success else INCORRECT)

    return score


@task
def small(samples=1):
    files = {name: f"cells/small-0000/fixture/{name}" for name in JOB["files"]}
    return Task(
        dataset=[Sample(input="Join the files.", files=files) for _ in range(samples)],
        solver=run_command(),
        scorer=[shell_judge(script) for script in JOB["judges"]],
        sandbox="local",
    )
