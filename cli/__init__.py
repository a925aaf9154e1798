"""The command line. Each public module here is the command of its name, as a function `command`.

Commands import the rest of the package inside that function, so that `--help` answers at once.
"""

import importlib
import pkgutil
import signal
import sys
import threading
from collections.abc import Sequence

import typer


def build_app() -> typer.Typer:
    app = typer.Typer(
        help="AlphaZero for Bagh Chal (Tigers and Goats).",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    app.callback()(lambda: None)
    for module in pkgutil.iter_modules(__path__):
        if not module.name.startswith("_"):
            app.command(module.name)(importlib.import_module(f"{__name__}.{module.name}").command)
    return app


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command. Bad input ends with a short message and status 2."""
    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # stop as tidily as on Ctrl-C
    try:
        build_app()(args=arguments, prog_name="baghzero")
    except (ValueError, OSError) as error:
        from ..env.errors import InputError

        if not isinstance(error, InputError | OSError):
            raise
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
