"""The rules again, as plainly as possible and from their description alone. It imports no baghzero."""

from collections import Counter


def square_board():
    """Point names in order, and {(from, to): point jumped over or None}, from rows and columns."""
    name = {(row, column): "ABCDE"[column] + str(row + 1) for row in range(5) for column in range(5)}
    paths = {}
    for row, column in name:
        directions = [(0, 1), (0, -1), (1, 0), (-1, 0)]
        if (row + column) % 2 == 0:
            directions += [(1, 1), (1, -1), (-1, 1), (-1, -1)]
        for down, right in directions:
            near, far = (name.get((row + n * down, column + n * right)) for n in (1, 2))
            if near:
                paths[name[row, column], near] = None
            if far:
                paths[name[row, column], far] = near
    return list(name.values()), paths


def south_indian_board():
    rows = ["A2 B2 C2 D2 E2 F2", "A3 B3 C3 D3 E3 F3", "A4 B4 C4 D4 E4 F4", "A5 B5 C5 D5"]
    rays = ["A1 B2 B3 B4 A5", "A1 C2 C3 C4 B5", "A1 D2 D3 D4 C5", "A1 E2 E3 E4 D5"]
    paths = {}
    for line in map(str.split, [*rows, *rays, "A2 A3 A4", "F2 F3 F4"]):
        for i, start in enumerate(line):
            for j, end in enumerate(line):
                if abs(i - j) in (1, 2):
                    paths[start, end] = line[(i + j) // 2] if abs(i - j) == 2 else None
    return ["A1", *" ".join(rows).split()], paths


class PlainGame:
    def __init__(self, board="standard", captures_to_win=5, repetition="threefold", move_limit=400):
        square = board == "standard"
        self.points, paths = square_board() if square else south_indian_board()
        self.paths = {
            point: [(end, over) for (start, end), over in paths.items() if start == point]
            for point in self.points
        }
        self.pieces = dict.fromkeys(["A1", "E1", "A5", "E5"] if square else ["A1", "C2", "D2"], "T")
        self.in_hand = 20 if square else 15
        self.captures_to_win, self.repetition, self.move_limit = captures_to_win, repetition, move_limit
        self.turn, self.captured, self.plies = "G", 0, 0
        self.seen = Counter([self.key(self.pieces, self.turn)])
        self.moves_forbidden = 0
        self.options = self.find_options()

    def key(self, pieces, turn):
        return frozenset(pieces.items()), turn, self.in_hand

    def waiting(self):
        return "T" if self.turn == "G" else "G"

    def find_options(self):
        """Each legal move's name, and the pieces after it."""
        if self.turn == "G" and self.in_hand:
            return {point: {**self.pieces, point: "G"} for point in self.points if point not in self.pieces}
        options = {}
        for start in (point for point, piece in self.pieces.items() if piece == self.turn):
            for end, over in self.paths[start]:
                if end in self.pieces or (over and (self.turn, self.pieces.get(over)) != ("T", "G")):
                    continue
                after = {point: piece for point, piece in self.pieces.items() if point not in (start, over)}
                after[end] = self.turn
                forbids = self.repetition == "forbidden" and self.in_hand == 0
                if forbids and self.key(after, self.waiting()) in self.seen:
                    self.moves_forbidden += 1
                else:
                    options[start + end] = after
        return options

    def play(self, move):
        after = self.options[move]
        self.in_hand -= len(after) > len(self.pieces)
        self.captured += len(after) < len(self.pieces)
        self.pieces, self.turn, self.plies = after, self.waiting(), self.plies + 1
        self.seen[self.key(self.pieces, self.turn)] += 1
        self.options = self.find_options()

    def occurrences(self):
        return self.seen[self.key(self.pieces, self.turn)]

    def result(self):
        """(winner, reason), or None while the game goes on."""
        if self.captured >= self.captures_to_win:
            return "tiger", "captures"
        if not self.options:
            return ("tiger", "goats-blocked") if self.turn == "G" else ("goat", "tigers-blocked")
        if self.repetition == "threefold" and self.occurrences() >= 3:
            return None, "repetition"
        return (None, "move-limit") if self.plies >= self.move_limit else None

    def obx(self):
        rows = ("".join(self.pieces.get(p, "X") for p in self.points if p[1] == row) for row in "12345")
        return f"{'/'.join(rows)} {self.turn.lower()} @{self.in_hand} c{self.captured}"
