"""What a run may spend. It changes while the run goes on, if other runs share its budget."""

from runner.util.bell import Bell


class Allowance(Bell):
    """It rings at each change."""

    def __init__(self, usd: float | None = None) -> None:
        super().__init__()
        self.usd = usd

    def change(self, usd: float) -> None:
        self.usd = usd
        self.ring()
