"""Games, rules and agents as plain data for the page."""

from typing import Any

from ...arena.records import NOTATIONS, GameRecord
from ...env.board import Move
from ...env.game import Side
from ...env.notation import format_position
from ...env.rules import RULE_SETS, Rules
from ...env.svg import DESIGNS, lay_out
from ..catalog import BUILT_IN, Catalog, game_id, rules_id
from ..ladder import LADDER
from ..limits import MOST_REQUEST_BYTES
from ..profiles import AVATARS
from ..session import Session, ending_of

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


def session_view(session: Session, catalog: Catalog) -> View:
    with session.lock:
        return timeline_view(session.record, catalog) | {
            "id": session.id,
            "revision": session.revision,
            "legal": [] if session.over else [move_view(move) for move in session.game.legal_moves()],
            "agent_to_move": session.agent_to_move,
            "two_people": len(session.people) == 2,
            "can_undo": session.can_undo,
            "first_side": str(session.first_side),
            "sides": session.sides,
            "profile": session.profile and session.profile.key,
            "standing": session.standing,
            "reward": session.reward,
        }


def records_view(records: list[GameRecord], catalog: Catalog) -> list[View]:
    def label(record: GameRecord) -> str:
        names = f"{record.headers.get('Goat', 'Goats')} v {record.headers.get('Tiger', 'Tigers')}"
        ending = ending_of(record)
        return f"{ending.headline if ending else 'Unfinished'}, ply {record.game.ply}: {names}"

    return [
        {"label": f"{number}. {label(record)}", "source": source_view(record, catalog)}
        for number, record in enumerate(records, 1)
    ]


def catalog_view(catalog: Catalog) -> View:
    agents = catalog.agents()
    ladder = []
    for rung in LADDER:
        entry = BUILT_IN[rung.kind]
        opponent = {"id": entry.id, "budget": rung.depth}
        ladder.append(rung._asdict() | {"opponent": opponent, "label": entry.player(rung.depth).name})
    return {
        "rules": [rules_view(rules) for rules in catalog.rule_sets(agents).values()],
        "default_rules": rules_id(catalog.default_rules),
        "agents": [
            {
                "id": entry.id,
                "label": entry.label,
                "group": entry.group,
                "budget": entry.budget and entry.budget._asdict(),
                "rules": entry.rules and [game_id(rules) for rules in entry.rules],
                "network": entry.network,
                "evaluates": entry.id != "random",
            }
            for entry in agents
        ],
        "records": [{"id": key, "label": name.as_posix()} for key, (name, _) in catalog.records().items()],
        "ladder": ladder,
        "designs": DESIGNS,
        "avatars": AVATARS,
        "formats": NOTATIONS,
        "max_request_bytes": MOST_REQUEST_BYTES,
    }
