"""Rules as users name them."""

from .errors import InputError, suggestion
from .rules import RULE_SETS, Rules


def load_rules(spec: Rules | str) -> Rules:
    """The rules that `spec` names. `Rules` are returned as they are."""
    if isinstance(spec, Rules):
        return spec
    name = spec.strip().lower()
    if name not in RULE_SETS:
        raise InputError(f"Unknown rules {spec!r}. {suggestion(name, RULE_SETS)}")
    return RULE_SETS[name]
