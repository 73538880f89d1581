"""One run of one of the pipeline's jobs."""

from datetime import datetime
from typing import Literal, NamedTuple

from pydantic import BaseModel

from tablewatch.checks.wording import moment

State = Literal["running", "completed", "failed", "aborted"]
_PHRASES = {"running": "is still running", "failed": "failed", "aborted": "was aborted"}
_LONGEST_NAME = 150


class Dataset(NamedTuple):
    """A table or a file, as OpenLineage names it."""

    namespace: str
    name: str


class JobRun(BaseModel, frozen=True):
    """What the events so far have said of one run."""

    id: str
    namespace: str
    job: str
    state: State | None
    """None while the events have given only its datasets."""
    started_at: datetime
    """The time of its earliest event, by the sender's clock, but never in the future."""
    heard_at: datetime
    """When its latest event arrived."""
    inputs: frozenset[Dataset]
    outputs: frozenset[Dataset]
    link: str | None

    @property
    def has_ended(self) -> bool:
        return self.state not in (None, "running")

    def updated_by(self, event: "JobRun") -> "JobRun":
        """Events add to one another, and may come out of order: a run that ended stays so."""
        is_late = self.has_ended and not event.has_ended
        changes = {
            "state": self.state if is_late else event.state or self.state,
            "started_at": min(self.started_at, event.started_at),
            "heard_at": self.heard_at if is_late else event.heard_at,
            "inputs": self.inputs | event.inputs,
            "outputs": self.outputs | event.outputs,
            "link": event.link or self.link,
        }
        return self.model_copy(update=changes)

    def repeats(self, other: "JobRun") -> bool:
        """Whether it reads and writes all that an earlier run of its job did."""
        return self.inputs >= other.inputs and self.outputs >= other.outputs

    def describe(self) -> str:
        """For a run that has not completed."""
        when = moment(self.started_at)
        phrase = _PHRASES[self.state or "running"]
        sentence = f"job {self.job[:_LONGEST_NAME]} {phrase} (run {self.id}, started {when})"
        return f"{sentence}: {self.link}" if self.link else sentence
