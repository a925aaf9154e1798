"""The board in the browser and in the terminal. Its public face is `baghzero serve` and `baghzero play`."""

__all__: list[str] = []
