"""The errors that users are meant to read."""


class UserError(Exception):
    """Bad usage or configuration. A command prints it and exits with status 2."""


class SourceError(Exception):
    """A table could not be read. The message becomes its checks' `error` result."""


class BadQuery(SourceError):
    """The engine rejected a statement, so some of its measures may still work alone."""


class Unreachable(SourceError):
    """The whole source is out of reach."""
