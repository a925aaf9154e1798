import json
from typing import Annotated

import typer

from ._options import JsonOption, RulesOption, TableOption


def command(
    table: TableOption = None,
    workers: Annotated[
        int | None, typer.Option(min=1, max=1024, help="Threads. Default: one for each core.")
    ] = None,
    rules: RulesOption = None,
    as_json: JsonOption = False,
) -> None:
    """Solve the game and save the table. Run it again to resume, or to check and repair a table."""
    from rich.console import Console
    from rich.progress import Progress, TimeElapsedColumn

    from ..env import InputError, load_rules
    from ..solver.build import solve
    from ..solver.storage import layer_path
    from ..solver.table import VALUE_NAMES, open_table
    from ..support.machine import core_count

    if load_rules(rules or "standard").name != "standard":
        raise InputError("Only the standard rules can be solved. Leave out --rules.")
    console = Console(stderr=True)
    columns = (*Progress.get_default_columns(), TimeElapsedColumn())
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("Solving", total=None)

        def show(done: float, total: int) -> None:
            if not console.is_terminal and int(done) > int(bar.tasks[0].completed):
                console.print(f"Solved {int(done)} of {total} layers")
            bar.update(task, completed=done, total=total)

        built = solve(table, threads=workers or core_count(), progress=show)

    solved = open_table(table)
    size = sum(layer_path(solved.folder, n).stat().st_size for n in range(solved.rules.board.goats + 1))
    start = VALUE_NAMES[solved.values([solved.rules.start])[0]]
    report = {"folder": str(solved.folder), "bytes": size, "layers_built": len(built), "start": start}
    state = "Built" if built else "Checked"
    summary = f"{state} the table in {solved.folder} ({size / 1e9:.2f} GB). The start is a {start}."
    print(json.dumps(report) if as_json else summary)
