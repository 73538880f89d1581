"""Words for what is wrong with a file that another tool wrote."""

from pydantic import ValidationError


def first_fault(error: Exception) -> str:
    """Of pydantic's many lines, only the first key at fault and why."""
    if not isinstance(error, ValidationError):
        return str(error)
    fault = error.errors()[0]
    key, message = ".".join(map(str, fault["loc"])), fault["msg"].removeprefix("Value error, ")
    return f"{key}: {message}" if key else message
