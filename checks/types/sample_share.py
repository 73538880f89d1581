from typing import Literal

from checks.comparison import Comparison
from checks.fields import Ratio
from checks.measures import Rows
from checks.window import Partition
from checks.wording import percent


class SampleShare(Comparison):
    """Fails when a sample is not the share of its parent table that it should be."""

    type: Literal["sample_share"]
    share: Ratio = 0.01
    tolerance: Ratio = 0.2

    def expected(self, partition: Partition) -> float:
        return partition[Rows(of=self.table)] * self.share

    def basis(self) -> str:
        return f"{percent(self.share)} of {self.table}"
