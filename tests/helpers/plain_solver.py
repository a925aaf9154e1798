"""A solver written as plainly as possible, from the rules' description alone. It imports no baghzero.

A position is (a letter for each point, goats in hand, goats captured, "G" or "T" to move).
"""

from collections import defaultdict


def moves_from(position, lines):
    """The positions one move on."""
    points, in_hand, captured, mover = position

    def changed(changes):
        return "".join(changes.get(point, piece) for point, piece in enumerate(points))

    if mover == "G" and in_hand:
        return [
            (changed({p: "G"}), in_hand - 1, captured, "T") for p, piece in enumerate(points) if piece == "."
        ]
    found = []
    for line in [*lines, *(line[::-1] for line in lines)]:
        pieces = "".join(points[point] for point in line)
        for at, point in enumerate(line):
            if pieces.startswith(mover + ".", at):
                after = changed({point: ".", line[at + 1]: mover})
                found.append((after, in_hand, captured, "T" if mover == "G" else "G"))
            if mover == "T" and pieces.startswith("TG.", at):
                after = changed({point: ".", line[at + 1]: ".", line[at + 2]: "T"})
                found.append((after, in_hand, captured + 1, "G"))
    return found


def solve_plainly(start, lines, captures_to_win):
    """For every position that play can reach, its value for the side to move and its plies to the end."""
    parents = defaultdict(list)
    moves_left = {}
    waiting = [start]
    while waiting:
        position = waiting.pop()
        if position not in moves_left:
            children = [] if position[2] == captures_to_win else moves_from(position, lines)
            moves_left[position] = len(children)
            waiting += children
            for child in children:
                parents[child].append(position)

    # After the last capture it is the goats' turn, so whoever has no move has lost.
    queue = [position for position, count in moves_left.items() if count == 0]
    solved = dict.fromkeys(queue, (-1, 0))
    for position in queue:
        value, plies = solved[position]
        for parent in parents[position]:
            moves_left[parent] -= 1
            if parent not in solved and (value == -1 or moves_left[parent] == 0):
                solved[parent] = (-value, plies + 1)
                queue.append(parent)
    return {position: solved.get(position, (0, None)) for position in moves_left}
