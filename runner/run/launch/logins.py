"""Who pays. Logins are found where the worker runs, and stay in its memory."""

import os
from pathlib import Path

from runner.harness.base import Harness
from runner.harness.table import HARNESSES
from runner.provider.base import Login
from runner.run.plan import Plan, certain
from runner.util.redaction import Redactor


class Logins:
    """Making one raises a `UserError` if a harness that the plan needs has no usable login."""

    def __init__(self, plan: Plan) -> None:
        self.by_harness: dict[str, Login] = {}
        self.redactor = Redactor()
        self._chosen = plan.policy.logins
        self._secrets: list[set[str]] = []
        for name in certain(plan.paid):
            if plan.clis[name]:
                self.add(HARNESSES[name])
        self.refresh()

    @property
    def files(self) -> list[Path]:
        return [login.file for login in self.by_harness.values() if login.file]

    def add(self, harness: Harness) -> Login:
        login = harness.choose_login(os.environ, self._chosen.get(harness.name))
        return self.by_harness.setdefault(harness.name, login)

    def refresh(self) -> bool:
        """Redact the logins as they are now. True if they have changed since the run began."""
        logins = self.by_harness.items()
        now = {each for name, login in logins for each in HARNESSES[name].secrets(login)}
        if now not in self._secrets:
            self._secrets.append(now)
            self.redactor.add(now)
        return len(self._secrets) > 1
