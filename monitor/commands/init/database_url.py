"""Reads a database's URL, and keeps its password out of the configuration."""

import os
import re
from urllib.parse import unquote

from tablewatch.monitor.config.document import credential_file

DATABASE_TYPES = {
    "postgresql": "postgres",
    "postgres": "postgres",
    "mysql": "mysql",
    "mariadb": "mysql",
    "clickhouse": "clickhouse",
    "https": "clickhouse",
    "http": "clickhouse",
}
"""By the URL's scheme."""
_PASSWORD_VARIABLES = {
    "postgres": "PGPASSWORD",
    "mysql": "MYSQL_PWD",
    "clickhouse": "CLICKHOUSE_PASSWORD",
}
"""Those that each database's own client reads."""
_PASSWORDS = (
    r"(?:(?<=\?)|(?<=&))()password=(?P<password>[^&]*)&?",
    r"(?<=://)([^:/@]*):(?P<password>(?!\d+(?:[/?,]|$)).*)(?=@)",
)
"""In the query, and after the user, where no port is taken for one."""


class VariableReference(str):
    """`${NAME}`, which is written as it stands, where other text would be escaped."""


def database_settings(type_: str, url: str) -> dict[str, str]:
    """A password serves this run alone. The settings only name the variable that is to hold it."""
    variable = _PASSWORD_VARIABLES[type_]
    for pattern in _PASSWORDS:
        if found := re.search(pattern, url):
            os.environ[variable] = unquote(found["password"])
            url = re.sub(pattern, r"\1", url).rstrip("?&")
    settings = {"type": type_, "url": url}
    if os.environ.get(variable) or credential_file(variable):
        settings["password"] = VariableReference(f"${{{variable}}}")
    return settings
