"""Finds a dbt project's manifest and its connection, in dbt_project.yml and profiles.yml."""

import os
import re
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from tablewatch.checks.wording import listing
from tablewatch.monitor.model.errors import UserError

_ENV_VAR = re.compile(
    r"""\{\{-?\s*env_var\(\s*['"](\w+)['"]\s*"""
    r"""(?:,\s*(?:default\s*=\s*)?(?:'([^']*)'|"([^"]*)"|(\w+))\s*)?\)"""
    r"""(?:\s*\|\s*(?:as_\w+|int|string|trim))*\s*-?\}\}"""
)


class Target(NamedTuple):
    """One output of a profile."""

    name: str
    keys: dict[str, Any]
    path: Path
    """Of profiles.yml."""


def is_project(folder: Path) -> bool:
    return (folder / "dbt_project.yml").is_file()


def project_around(path: Path) -> Path | None:
    return next(filter(is_project, path.resolve().parents), None) if path.is_dir() else None


def manifest_path(project: Path) -> Path:
    written = _read(project / "dbt_project.yml").get("target-path") or "target"
    return project / (os.environ.get("DBT_TARGET_PATH") or rendered(written)) / "manifest.json"


def target_of(project: Path) -> Target:
    """The one that dbt would use, with the same variables set."""
    chosen = os.environ.get("DBT_PROFILES_DIR")
    folders = [Path(chosen).expanduser()] if chosen else [project, Path.home() / ".dbt"]
    path = next((f / "profiles.yml" for f in folders if (f / "profiles.yml").is_file()), None)
    if path is None:
        places = " or ".join(map(str, folders))
        raise UserError(f"no profiles.yml in {places}: set DBT_PROFILES_DIR to its folder")
    written = os.environ.get("DBT_PROFILE") or _read(project / "dbt_project.yml").get("profile")
    profile = _section(_read(path), rendered(written), "profile", path)
    name = os.environ.get("DBT_TARGET") or rendered(profile.get("target", "default"))
    outputs = _section(profile, "outputs", "key", path)
    return Target(name, _section(outputs, name, "target", path), path)


def with_variables(value: object) -> str:
    """The text as our configuration writes it: each `env_var` is a `${NAME}`."""

    def variable(call: re.Match[str]) -> str:
        default = _default(call)
        return f"${{{call[1]}}}" if default is None else f"${{{call[1]}:-{default}}}"

    return _ENV_VAR.sub(variable, str(value).replace("${", "$${"))


def rendered(value: object) -> str:
    """The text with each variable's present value."""

    def present(call: re.Match[str]) -> str:
        if (found := os.environ.get(call[1], _default(call))) is None:
            raise UserError(f"set the variable {call[1]}, as you would for dbt")
        return found

    return _ENV_VAR.sub(present, str(value))


def only_variable(value: object) -> str | None:
    """The name of the variable, if the value is that and nothing else."""
    call = _ENV_VAR.fullmatch(str(value).strip())
    return call[1] if call else None


def _default(call: re.Match[str]) -> str | None:
    return next((each for each in call.groups()[1:] if each is not None), None)


def _section(keys: dict[str, Any], name: str, what: str, path: Path) -> dict[str, Any]:
    if not isinstance(section := keys.get(name), dict):
        raise UserError(f'{path} has no {what} "{name}"; it has {listing(list(map(str, keys)))}')
    return section


def _read(path: Path) -> dict[str, Any]:
    try:
        document = yaml.safe_load(path.read_bytes())
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from None
    except yaml.YAMLError as error:  # its message quotes the line, which may hold a password
        mark = getattr(error, "problem_mark", None)
        raise UserError(f"{path}:{mark.line + 1 if mark else 1}: this is not valid YAML") from None
    if not isinstance(document, dict):
        raise UserError(f"{path}: expected keys and values")
    return document
