"""Games, rules, agents and runs as plain data for the page."""

import math
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from ...arena.records import NOTATIONS, GameRecord, format_games
from ...arena.records.notations import losses
from ...env.board import Move
from ...env.game import stages
from ...env.notation import format_position
from ...env.rules import RULE_SETS, STANDARD, Rules
from ...env.svg import DESIGNS, lay_out
from ...support.errors import MissingError
from ...training.run_folder import RunFolder
from ..catalog import BUILT_IN, Catalog, Entry, analysed_as, path_id, rules_id
from ..ladder import LADDER, Rung
from ..profiles import AVATARS
from ..session import Session
from ..wording import ending_of, explain
from .guards import MAX_IMPORT_BYTES, MAX_PROFILE_BYTES

View = dict[str, Any]

_RUN_FIGURES = ("seconds", "grade/optimal", "grade/optimal_low", "grade/optimal_high", "match/rating")
_RULES_LABELS = {
    "standard": "Standard",
    "no-repeat": "No repeats",
    "capture-all": "Capture all",
    "aadu-puli": "Aadu Puli Aattam (South Indian board)",
}
_REPETITIONS = {
    "threefold": "A position that comes up three times is a draw.",
    "forbidden": "No move may bring back an earlier position.",
    "allowed": "Positions may repeat freely.",
}


def move_view(move: Move) -> View:
    return {"name": move.name, "origin": move.origin, "target": move.target, "over": move.over}


def _game_id(rules: Rules) -> str:
    """Equal for rules that differ only in their move limit."""
    return rules_id(replace(rules, move_limit=STANDARD.move_limit))


def _rules_view(rules: Rules, catalog: Catalog) -> View:
    board = rules.board
    places, radius = lay_out(board)
    custom = f"Custom: {board.name} board, {rules.captures_to_win} captures, {rules.move_limit} plies"
    return {
        "id": catalog.admit(rules),
        "game": _game_id(rules),
        "analysed_as": _game_id(analysed_as(rules)),
        "label": _RULES_LABELS.get(rules.name, rules.name) if rules in RULE_SETS.values() else custom,
        "about": f"{len(board.tiger_starts)} tigers against {board.goats} goats. "
        f"Tigers win by capturing {rules.captures_to_win}. {_REPETITIONS[rules.repetition]}",
        "goats": board.goats,
        "captures_to_win": rules.captures_to_win,
        "points": [
            {"name": name, "x": x, "y": y} for name, (x, y) in zip(board.point_names, places, strict=True)
        ],
        "radius": radius,
    }


def _source_view(record: GameRecord, catalog: Catalog) -> View:
    """What the page sends back to name this game."""
    game = record.game
    return {
        "rules": catalog.admit(game.rules),
        "position": format_position(game.positions[0], game.rules),
        "moves": [move.name for move in game.moves],
        "headers": record.headers,
        "annotations": record.annotations,
    }


def timeline_view(record: GameRecord, catalog: Catalog) -> View:
    """A frame for each position. Its `legal` moves are places in the list of all `actions`."""
    game = record.game
    ending = ending_of(record)
    points = range(game.rules.board.points)
    frames = [
        {
            "ply": stage.ply,
            "position": str(stage),
            "tigers": [point for point in points if stage.position.tigers >> point & 1],
            "goats": [point for point in points if stage.position.goats >> point & 1],
            "in_hand": stage.position.in_hand,
            "captured": stage.position.captured,
            "turn": str(stage.turn),
            "move": move and move_view(move),
            "legal": [legal.action for legal in stage.legal_moves()],
        }
        for stage, move in zip(stages(game), (None, *game.moves), strict=True)
    ]
    return {
        "rules": _rules_view(game.rules, catalog),
        "source": _source_view(record, catalog),
        "actions": [move_view(move) for move in game.rules.board.moves],
        "frames": frames,
        "ending": ending and ending._asdict(),
    }


def session_view(session: Session, catalog: Catalog) -> View:
    with session.lock:
        two_people = len(session.people) == 2
        who = f"{session.players[session.first_side].name} has" if two_people else "you have"
        return {
            **timeline_view(session.record, catalog),
            **session.model_dump(include={"revision", "first_side", "profile", "reward", "setup"}),
            "id": session.id,
            "agent_to_move": session.agent_to_move,
            "two_people": two_people,
            "sides": session.sides and f"{session.sides}: {who} the {session.first_side}s.",
            "standing": session.standing,
            "begun": session.begun,
            "resigner": None if session.resigner is None else str(session.resigner),
            "unsaved": session.unsaved,
            "result_unsaved": session.result_unsaved,
        }


def listed_view(number: object, record: GameRecord, catalog: Catalog) -> View:
    """One of a file's games."""
    names = f"{record.headers.get('Goat', 'Goats')} v {record.headers.get('Tiger', 'Tigers')}"
    ending = ending_of(record)
    label = f"{number}. {ending.headline if ending else 'Unfinished'}, ply {record.game.ply}: {names}"
    return {"label": label, "source": _source_view(record, catalog)}


def export_view(record: GameRecord, notation: str) -> View:
    """The text, with a note on each thing that it leaves out."""
    text = format_games([record], notation)
    notes = [explain(f"{loss}.") for loss in losses(record, notation)]
    return {"text": text, "notes": [note.replace(f"{notation} ", "This notation ", 1) for note in notes]}


def run_view(key: str, catalog: Catalog) -> View:
    """A row for each of a run's checkpoints, latest first. One that was pruned has figures and no agent."""
    kept = [entry for entry in catalog.agents() if entry.run and path_id(entry.run) == key]
    if not kept or not (folder := kept[0].run):
        raise MissingError("That run is no longer in the runs folder.")
    rows: dict[int, View] = {entry.iteration: {"agent": entry.id} for entry in kept}
    for logged in RunFolder(folder).read_metrics():
        number = logged["iteration"]
        if type(number) is int and (number in rows or "grade/optimal" in logged or "match/rating" in logged):
            figures = {name.split("/")[-1]: finite(logged.get(name)) for name in _RUN_FIGURES}
            rows.setdefault(number, {"agent": None}).update(figures)
    return {
        "label": kept[0].group,
        "rules": _rules_view((kept[0].rules or (STANDARD,))[0], catalog),
        "checkpoints": [{"iteration": number, **rows[number]} for number in sorted(rows, reverse=True)],
        "records": [key for key, (_, path) in catalog.files(".pgn").items() if path.is_relative_to(folder)],
    }


def finite(value: object) -> float | None:
    return value if isinstance(value, int | float) and math.isfinite(value) else None


def catalog_view(catalog: Catalog) -> View:
    agents = catalog.agents()
    for_standard = {entry.id for entry in agents if entry.plays(STANDARD)}
    runs = {entry.run: entry.group for entry in agents if entry.run}
    return {
        "rules": [_rules_view(rules, catalog) for rules in catalog.rule_sets(agents).values()],
        "default_rules": rules_id(catalog.default_rules),
        "agents": [_agent_view(entry) for entry in agents],
        "runs": [{"id": path_id(folder), "label": label} for folder, label in runs.items()],
        "records": [
            {"id": key, "label": name.as_posix(), "changed": _changed(path)}
            for key, (name, path) in catalog.files(".pgn").items()
        ],
        "ladder": [_rung_view(rung) for rung in LADDER if rung.kind in for_standard],
        "designs": DESIGNS,
        "avatars": AVATARS,
        "formats": NOTATIONS,
        "max_import_bytes": MAX_IMPORT_BYTES,
        "max_profile_bytes": MAX_PROFILE_BYTES,
    }


def _agent_view(entry: Entry) -> View:
    return {
        "id": entry.id,
        "label": entry.label,
        "group": entry.group,
        "budget": entry.budget and entry.budget._asdict(),
        "rules": entry.rules and sorted({_game_id(rules) for rules in entry.rules}),
        "network": entry.network,
        "checkpoint": entry.path is not None,
        "iteration": entry.run and entry.iteration,
        "best": entry.best,
    }


def _rung_view(rung: Rung) -> View:
    label = BUILT_IN[rung.kind].player(rung.budget).name
    return rung._asdict() | {"opponent": {"id": rung.kind, "budget": rung.budget}, "label": label}


def _changed(path: Path) -> float | None:
    with suppress(OSError):
        return path.stat().st_mtime
    return None
