"""The command line. Each public module here is the command of its name, as a function `command`.

Commands import the rest of the package inside that function, so that `--help` answers at once.
"""

import importlib
import io
import pkgutil
import re
import signal
import sys
import threading
from collections.abc import Sequence
from typing import Annotated

import typer

from .. import __version__
from ..support.errors import InputError
from ..support.machine import environment, is_out_of_memory
from ..support.reporting import printable_lines


def _before_the_command(
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    if version:
        print(f"baghzero {__version__}")
        raise typer.Exit


def build_app() -> typer.Typer:
    app = typer.Typer(
        help="AlphaZero for Bagh Chal (Tigers and Goats).",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    app.callback(invoke_without_command=True)(_before_the_command)
    for module in pkgutil.iter_modules(__path__):
        if not module.name.startswith("_"):
            app.command(module.name)(importlib.import_module(f"{__name__}.{module.name}").command)
    return app


def _require_no_blank(arguments: Sequence[str]) -> None:
    """An unset shell variable would otherwise pass for the current folder, or for the default."""
    for before, argument in zip(["baghzero", *arguments], arguments, strict=False):
        if not argument.strip() or re.fullmatch(r"--[\w-]+=\s*", argument):
            raise typer.BadParameter(f"nothing follows {argument.strip() or before}. Give it a value.")


def _shorten(message: str) -> str:
    """With the middle cut from any enormous value that it repeats."""
    return re.sub(r"(\S{120})\S{20,}(\S{120})", r"\1...\2", message)


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command. Bad input ends with a short message and status 2."""
    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # stop as tidily as on Ctrl-C
    if isinstance(sys.stdout, io.TextIOWrapper):  # redirected on Windows, it would be a legacy code page
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    arguments = sys.argv[1:] if arguments is None else arguments
    try:
        _require_no_blank(arguments)
        with environment({"MPLBACKEND": ""}):  # a notebook's may not be installed here, and files need none
            status = build_app()(args=arguments, prog_name="baghzero", standalone_mode=False)
    except typer.Abort:
        status = 130
    except Exception as error:
        if hasattr(error, "format_message"):  # a usage error: typer's own report takes four lines
            message = error.format_message()
        elif isinstance(error, InputError | OSError):
            message = str(error)
        elif is_out_of_memory(error):
            message = "Out of memory. Close other programs, or ask for fewer workers or simulations."
        else:
            raise
        message = message if message.startswith("Usage:") else f"Error: {_shorten(message)}"
        print(printable_lines(message), file=sys.stderr)
        status = 2
    if status:
        sys.exit(status)
