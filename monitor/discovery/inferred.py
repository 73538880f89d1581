"""What was inferred for a table, as the store keeps it."""

from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

Settings = dict[str, Any]


@dataclass
class Inferred:
    """The settings that a table was given, why, and whether they are final."""

    settings: Settings = field(default_factory=dict)
    """Table keys, as they would be written in the configuration."""
    reasons: dict[str, str] = field(default_factory=dict)
    """By the key, or by the type of one of `more_checks`. It may explain a key's absence."""
    guesses: Settings = field(default_factory=dict)
    """For `coverage` to suggest: a `partition` and a `key` that nothing bore out, and `totals`."""
    basis: str = ""
    """A digest of what the entry said. When that changes, the table is inferred anew."""
    stored_by: str = ""
    """The same, of how the source partitions the table."""
    settled: bool = False
    """False while it has too little data to tell, or could not be read."""
    day: str = ""
    fingerprint: str | None = None
    """With `day`, of the last look at its data."""
    pinned: bool = False
    """An earlier release chose its partition, or none, and its history is stored by that."""
    likeness: dict[str, str] = field(default_factory=dict)
    """Digests that a row-for-row copy shares: of its `keys`, and of its rows by `days`."""
    tallies: list[str] = field(default_factory=list)
    """For each column that counts something, the digest of the `days` of what it would count."""
    last_load: int = 0
    """Its latest load time as of some days before its first look, which a carrier of it shares."""
    definition: str = ""
    """A digest of the view's SQL, and of the tables that it could name."""

    @classmethod
    def of_first_release(cls, settings: Settings) -> "Inferred":
        """That release wrote a guess for `due_after`, and listed the default checks."""
        kept = {key: value for key, value in settings.items() if key != "checks"}
        if partition := kept.get("partition"):
            kept["partition"] = {k: v for k, v in partition.items() if k != "due_after"}
        if checks := [check for check in settings.get("checks", ()) if isinstance(check, dict)]:
            kept["more_checks"] = checks
        return cls(kept, pinned=True)

    def check(self, type: str) -> Settings | None:
        checks = self.settings.get("more_checks", ())
        return next((check for check in checks if check["type"] == type), None)

    def add_check(self, check: Settings, reason: str) -> None:
        self.settings.setdefault("more_checks", []).append(check)
        self.reasons[check["type"]] = reason

    def give(self, key: str, value: Any, reason: str) -> None:
        self.settings[key], self.reasons[key] = value, reason

    def with_setting(self, key: str, value: Any, reason: str) -> "Inferred":
        """Like `give`, on a copy."""
        return replace(
            self, settings=self.settings | {key: value}, reasons=self.reasons | {key: reason}
        )

    def may_say_more(self, fingerprint: str | None, at: datetime) -> bool:
        """Whether another look at its data is worth a scan. There is at most one a day."""
        today = at.date().isoformat()
        has_changed = fingerprint is None or fingerprint != self.fingerprint
        return not self.settled and (today < self.day or (today > self.day and has_changed))

    def as_json(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if value}
