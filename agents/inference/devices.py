"""Which device a network runs on."""

from ...support.errors import InputError


def resolve_device(name: str) -> str:
    """`cpu`, `cuda` or `mps` if it is here; for `auto`, the best one that is."""
    if name == "cpu":
        return name
    import torch

    present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    if name == "auto":
        return next(device for device, found in present.items() if found)
    if not present.get(name):
        raise InputError(f"torch {torch.__version__} finds no {name} device here. Use --device cpu or auto.")
    return name
