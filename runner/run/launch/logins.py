"""Who pays. Logins are found where the worker runs, and stay in its memory."""

import os
from pathlib import Path

from runner.harness.base import Harness
from runner.provider.base import Login
from runner.run.plan import Plan, certain
from runner.util.redaction import Redactor
from runner.world.environment import for_a_tool


class Logins:
    """Making one raises a `UserError` if a harness that the plan needs has no usable login."""

    def __init__(self, plan: Plan) -> None:
        self.by_harness: dict[Harness, Login] = {}
        self.redactor = Redactor()
        self._plan = plan
        self._secrets: list[set[str]] = []
        for harness in certain(plan.paid):
            if cli := plan.clis[harness.name]:
                self.add(harness, cli)
        self.refresh()

    @property
    def files(self) -> list[Path]:
        """Those that a CLI must be able to read."""
        return [path for login in self.by_harness.values() for path in login.reads]

    def add(self, harness: Harness, cli: Path) -> Login:
        """This blocks while a login that would not outlast the run is renewed."""
        plan = self._plan
        chosen = plan.request.login or plan.policy.logins.get(harness.name)
        login = harness.choose_login(os.environ, chosen)
        harness.renew(login, cli, for_a_tool(os.environ), plan.watchdog)
        return self.by_harness.setdefault(harness, login)

    def refresh(self) -> bool:
        """Redact the logins as they are now. True if they have changed since the run began."""
        logins = self.by_harness.items()
        now = {each for harness, login in logins for each in harness.secrets(login)}
        if now not in self._secrets:
            self._secrets.append(now)
            self.redactor.add(now)
        return len(self._secrets) > 1
