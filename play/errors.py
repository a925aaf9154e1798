"""Errors that the server answers with a status of their own."""

from ..support.errors import InputError


class MissingError(InputError):
    """An id that names nothing, or no longer does."""
