"""What a billed source charges, and how much tablewatch may spend on it."""

from typing import NamedTuple

from tablewatch.monitor.model.budget import Unit

_PRICED_PER = {Unit.BYTES: 2**40, Unit.SECONDS: 3_600}


class Cap(NamedTuple):
    """A limit on spending, with the name of the setting that raises it."""

    amount: int
    setting: str


class Tariff(NamedTuple):
    """A source's price and caps. Every amount is in `unit`."""

    unit: Unit
    price: float
    """Dollars for a TiB, or for an hour."""
    per_query: Cap
    per_day: Cap

    def dollars(self, amount: int) -> float:
        return amount / _PRICED_PER[self.unit] * self.price

    def excess(self, cap: Cap) -> str:
        return f'over the cap of {self.unit.spell(cap.amount)}: raise "{cap.setting}"'

    def refusal(self, estimate: int, spent: int) -> str | None:
        """Why a query may not run, when `spent` has been billed today."""
        spell = self.unit.spell
        cost = f"the query would be billed for up to {spell(estimate)}"
        cost += f" (${self.dollars(estimate):,.2f})"
        if estimate > self.per_query.amount:
            return f"{cost}, {self.excess(self.per_query)}"
        if estimate + spent > self.per_day.amount:
            return (
                f"{cost}, and {spell(spent)} of today's {spell(self.per_day.amount)} is spent:"
                f' raise "{self.per_day.setting}", or wait for midnight UTC'
            )
        return None
