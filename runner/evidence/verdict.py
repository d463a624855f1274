"""The words that a run can end in."""

import enum


class ExitCode(enum.IntEnum):
    """For every command."""

    PASS = 0
    FAIL = 1
    """The team fell short; for `probe`, the judges; for `check`, the corpus."""
    REFUSED = 2
    """A wrong call, or a cell that cannot run. Nothing was started."""
    INVALID = 3
    """The rig failed."""
    STOPPED = 75
    """By a budget or the usage guard."""
    HUNG_UP = 129
    INTERRUPTED = 130
    TERMINATED = 143


class Verdict(enum.StrEnum):
    PASS = "PASS"
    FAIL = "FAIL"
    INVALID = "INVALID"


class Reason(enum.StrEnum):
    """Why a run did not pass. All but the first make it INVALID."""

    JUDGE_FAILED = "judge-failed"
    STEP_FAILED = "step-failed"
    MISSING_CLI = "missing-cli"
    LOGIN = "login"
    DIALOG = "dialog"
    BOOT = "boot"
    VARIANT = "variant"
    PERMISSION_PROMPT = "permission-prompt"
    QUOTA = "quota"
    RATE_LIMIT = "rate-limit"
    BILLING = "billing"
    OUTAGE = "provider-outage"
    NO_SUCH_MODEL = "model-unavailable"
    UNREADABLE_VERDICT = "unreadable-verdict"
    BROKEN_JUDGE = "broken-judge"
    DISK_FULL = "disk-full"
    SLEPT = "machine-slept"
    WATCHDOG = "watchdog"
    RUNNER_ERROR = "runner-error"
    BUDGET = "budget"
    HUNG_UP = "hung-up"
    INTERRUPTED = "interrupted"
    TERMINATED = "terminated"


class EndedBy(enum.StrEnum):
    DONE = "done"
    """The recipient answered the requester after a worker's report."""
    IDLE = "idle"
    """Every seat was idle with nothing to wake it."""
    QUIET = "quiet"
    """A rehearsal with script seats saw nothing happen for its quiet time."""
    EXITED = "exited"
    STEPS = "steps"
    """A cell without a team ran its last step."""
    TIMEOUT = "timeout"
    LIMIT = "limit"
    """The team passed a limit on its memory, processes, disk or mail."""
    ABORTED = "aborted"


class Mode(enum.StrEnum):
    LIVE = "live"
    STAND_IN = "stand-in"
    REAL_CLI = "real-cli"


class Hermetic(enum.StrEnum):
    """How much of `hermetic` this machine could enforce."""

    FULL = "full"
    PARTIAL = "partial"


class Cleanup(enum.StrEnum):
    GREEN = "green"
    FAILED = "failed"


class JudgeState(enum.StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    ERROR = "error"
    """It timed out, was killed, could not be started, or gave no readable answer."""
    UNREACHED = "unreached"
    NOT_RUN = "not_run"
    CARRIED = "carried"
    """Its result is an earlier run's."""


EXIT_CODES = {
    None: ExitCode.PASS,
    Reason.JUDGE_FAILED: ExitCode.FAIL,
    Reason.BUDGET: ExitCode.STOPPED,
    Reason.HUNG_UP: ExitCode.HUNG_UP,
    Reason.INTERRUPTED: ExitCode.INTERRUPTED,
    Reason.TERMINATED: ExitCode.TERMINATED,
}
