"""Errors that the server answers with a status of their own."""

from ..env.errors import InputError


class MissingError(InputError):
    """An id that names nothing, or no longer does."""
