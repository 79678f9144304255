"""How the cost of adding a small week grows with the weeks before it."""

from benchmarks.bench import Bench
from benchmarks.processes import command
from benchmarks.results import Result
from benchmarks.workspaces import new_workspace

AGES = (5, 50)
RANKER = "frequency"  # its window is full by then, so that only the age differs
POSTS = 200


def measure(bench: Bench) -> Result:
    ages = AGES if bench.scale == 1 else AGES[:1]
    root, figures = new_workspace(bench.folder("aging"), bench.encoder).root, []
    files = bench.generated(POSTS, weeks=max(ages))
    for age in ages:
        command(root, "run", *files[: age - 1], "--ranker", RANKER)
        figures.append(command(root, "run", files[age - 1]).figure(f"`run` that adds week {age}"))
    return Result(
        f"Growth with age, at {POSTS} generated posts a week", figures, f"The ranker is `{RANKER}`."
    )
