"""Games, rules and agents as plain data for the page."""

from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from ...arena.records import NOTATIONS, GameRecord, format_games, numbered_games
from ...arena.records.notations import losses
from ...env.board import Move
from ...env.game import Game, Side
from ...env.notation import format_position
from ...env.rules import RULE_SETS, STANDARD, Rules
from ...env.svg import DESIGNS, lay_out
from ..catalog import Catalog, Entry, game_id, rules_id, rung_player
from ..ladder import LADDER, Rung
from ..profiles import AVATARS
from ..runs import Run, find_runs, iteration_of
from ..session import Session
from ..wording import ending_of, explain
from .guards import MAX_PROFILE_BYTES, MAX_REQUEST_BYTES

View = dict[str, Any]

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


class Reading(NamedTuple):
    games: dict[int, GameRecord]
    """By their numbers in the text."""
    notes: list[str]
    """On games that were left out, or read under other rules."""

    @staticmethod
    def of(text: str, rules: Rules, notation: str | None = None) -> "Reading":
        notes: list[str] = []
        games = dict(numbered_games(text, notation, rules, tell=notes.append))
        return Reading(games, [explain(note) for note in notes])


def move_view(move: Move) -> View:
    return {"name": move.name, "origin": move.origin, "target": move.target, "over": move.over}


def rules_view(rules: Rules) -> View:
    board = rules.board
    places, radius = lay_out(board)
    custom = f"Custom: {board.name} board, {rules.captures_to_win} captures, {rules.move_limit} plies"
    return {
        "id": rules_id(rules),
        "game": game_id(rules),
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


def source_view(record: GameRecord, catalog: Catalog) -> View:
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
    game = record.game
    ending = ending_of(record)
    points = range(game.rules.board.points)
    frames = [
        {
            "ply": ply,
            "position": format_position(position, game.rules),
            "tigers": [point for point in points if position.tigers >> point & 1],
            "goats": [point for point in points if position.goats >> point & 1],
            "in_hand": position.in_hand,
            "captured": position.captured,
            "turn": str(Side(position.turn)),
            "move": move and move_view(move),
        }
        for ply, (position, move) in enumerate(zip(game.positions, (None, *game.moves), strict=True))
    ]
    return {
        "rules": rules_view(game.rules),
        "source": source_view(record, catalog),
        "frames": frames,
        "ending": ending and ending._asdict(),
    }


def study_view(record: GameRecord, catalog: Catalog) -> View:
    """A timeline on which a move can be made anywhere: each frame has its legal `actions`."""
    view = timeline_view(record, catalog)
    stage = Game(record.game.positions[0], rules=record.game.rules)
    for frame, move in zip(view["frames"], (*record.game.moves, None), strict=True):
        frame["actions"] = [legal.action for legal in stage.legal_moves()]
        if move:
            stage.play(move)
    return view | {"actions": [move_view(move) for move in stage.rules.board.moves]}


def session_view(session: Session, catalog: Catalog) -> View:
    with session.lock:
        two_people = len(session.people) == 2
        who = f"{session.players[session.first_side].name} has" if two_people else "you have"
        return timeline_view(session.record, catalog) | {
            "id": session.id,
            "revision": session.revision,
            "legal": [] if session.over else [move_view(move) for move in session.game.legal_moves()],
            "agent_to_move": session.agent_to_move,
            "two_people": two_people,
            "can_undo": session.can_undo,
            "first_side": str(session.first_side),
            "sides": session.sides and f"{session.sides}: {who} the {session.first_side}s.",
            "profile": session.profile and session.profile.key,
            "standing": session.standing,
            "reward": session.reward,
            "begun": session.begun,
            "resigner": None if session.resigner is None else str(session.resigner),
            "setup": session.setup,
            "unsaved": session.unsaved,
        }


def records_view(reading: Reading, catalog: Catalog) -> list[View]:
    """The first game carries the notes on the whole text."""

    def label(record: GameRecord) -> str:
        names = f"{record.headers.get('Goat', 'Goats')} v {record.headers.get('Tiger', 'Tigers')}"
        ending = ending_of(record)
        return f"{ending.headline if ending else 'Unfinished'}, ply {record.game.ply}: {names}"

    first, *others = (
        {"label": f"{number}. {label(record)}", "source": source_view(record, catalog)}
        for number, record in reading.games.items()
    )
    return [first | {"notes": reading.notes}, *others]


def export_view(record: GameRecord, notation: str) -> View:
    """The text, with a note on each thing that it leaves out."""
    text = format_games([record], notation)
    notes = [
        explain(f"{loss}.").replace(f"{notation} ", "This notation ", 1) for loss in losses(record, notation)
    ]
    return {"text": text, "notes": notes}


def run_view(run: Run, catalog: Catalog) -> View:
    (rules,) = run.latest.rules or (STANDARD,)
    catalog.admit(rules)
    return {"label": run.label, "rules": rules_view(rules), "checkpoints": run.rows()}


def catalog_view(catalog: Catalog) -> View:
    agents = catalog.agents()
    for_standard = {entry.id for entry in agents if entry.plays(STANDARD)}
    return {
        "rules": [rules_view(rules) for rules in catalog.rule_sets(agents).values()],
        "default_rules": rules_id(catalog.default_rules),
        "agents": [_agent_view(entry) for entry in agents],
        "runs": [{"id": key, "label": run.label} for key, run in find_runs(agents).items()],
        "records": [
            {"id": key, "label": name.as_posix(), "changed": _changed(path)}
            for key, (name, path) in catalog.records().items()
        ],
        "ladder": [_rung_view(rung) for rung in LADDER if rung.kind in for_standard],
        "designs": DESIGNS,
        "avatars": AVATARS,
        "formats": NOTATIONS,
        "max_request_bytes": MAX_REQUEST_BYTES,
        "max_profile_bytes": MAX_PROFILE_BYTES,
    }


def _agent_view(entry: Entry) -> View:
    return {
        "id": entry.id,
        "label": entry.label,
        "group": entry.group,
        "budget": entry.budget and entry.budget._asdict(),
        "rules": entry.rules and sorted({game_id(rules) for rules in entry.rules}),
        "network": entry.network,
        "evaluates": entry.id != "random",
        "checkpoint": entry.path is not None,
        "iteration": iteration_of(entry),
        "best": entry.best,
    }


def _rung_view(rung: Rung) -> View:
    return {
        "rank": rung.rank,
        "meaning": rung.meaning,
        "opponent": {"id": rung.kind, "budget": rung.budget},
        "label": rung_player(rung).name,
        "draw_suffices": rung.least_score < 1,
    }


def _changed(path: Path) -> float | None:
    with suppress(OSError):
        return path.stat().st_mtime
    return None
