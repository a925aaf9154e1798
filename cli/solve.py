import json
from typing import Annotated

import typer

from ._options import JsonOption, RulesOption, TableOption
from ._running import progress


def command(
    table: TableOption = None,
    workers: Annotated[
        int | None, typer.Option(min=0, max=1024, help="Threads. Default: one for each core.")
    ] = None,
    rules: RulesOption = None,
    as_json: JsonOption = False,
) -> None:
    """Solve the game and save the table. Run it again to resume, or to check and repair a table."""
    from ..env import load_rules
    from ..solver.build import solve
    from ..solver.storage import layer_path
    from ..solver.table import VALUE_NAMES, open_table
    from ..support.machine import core_count

    chosen = load_rules(rules or "standard")
    threads = core_count() if workers is None else max(workers, 1)
    with progress("layers solved") as show:
        built = solve(table, rules=chosen, threads=threads, progress=show)
    solved = open_table(table, chosen)
    size = sum(layer_path(solved.folder, n).stat().st_size for n in range(solved.rules.board.goats + 1))
    start = VALUE_NAMES[solved.values([solved.rules.start])[0]]
    report = {"folder": str(solved.folder), "bytes": size, "layers_built": len(built), "start": start}
    state = "Built" if built else "Checked"
    verdict = start if start == "draw" else f"{start} for the goats"
    summary = f"{state} the table in {solved.folder} ({size / 1e9:.2f} GB). The start is a {verdict}."
    print(json.dumps(report) if as_json else summary)
