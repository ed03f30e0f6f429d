"""Starting twins in namespaces of their own, so that they end with the launcher and leave nothing behind."""

import os
import pickle
import select
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress

from tocsin.core import errors
from tocsin.core.errors import TocsinError
from tocsin.core.progress import progress
from tocsin.core.system import programs
from tocsin.twin.jobs import Fail2ban, Job, Trace
from tocsin.twin.limits import limits

PACKAGES = {
    "setpriv": "util-linux",
    "unshare": "util-linux",
    "ip": "iproute2",
    "tc": "iproute2",
    "nft": "nftables",
    "sshd": "openssh-server",
    "nginx": "nginx-light",
}
NAMESPACES = "--user --map-root-user --net --mount --pid --uts --ipc --fork --kill-child --mount-proc"


def require(fail2ban: bool = False) -> None:
    """Name whatever a twin needs and this machine lacks."""
    if sys.platform != "linux":
        raise TocsinError("the twin runs only on Linux")
    errors.require("asyncssh", "twin")
    for program, package in (PACKAGES | {"fail2ban-server": "fail2ban"} if fail2ban else PACKAGES).items():
        programs.find(program, package)


def isolated(*command: str) -> list[str]:
    """A command as the first process of new namespaces, which the kernel kills when this thread dies."""
    return ["setpriv", "--pdeathsig", "KILL", "unshare", *NAMESPACES.split(), *command]


def start(stack: ExitStack) -> tuple["subprocess.Popen[bytes]", Callable[[], TocsinError]]:
    """A twin that ends with `stack` and waits for its job, and a function that says why it has failed."""
    complaints = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    process = subprocess.Popen(
        isolated(sys.executable, "-P", "-m", "tocsin.twin.inside"),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=complaints,
        env=os.environ | {"PATH": programs.search_path(), "OPENBLAS_NUM_THREADS": "1"},
        bufsize=0,
        start_new_session=True,
    )
    stack.enter_context(process)
    stack.callback(process.kill)

    def failure() -> TocsinError:
        process.wait()
        complaints.seek(0)
        return _failure(complaints.read().decode(errors="replace").strip())

    return process, failure


class _Twin:
    """A running twin. It writes a dot for each hundredth of its time, and then its trace."""

    def __init__(self, job: Job, stack: ExitStack):
        groups = stack.enter_context(limits(job.scenario))
        self._process, self._failure = start(stack)
        assert self._process.stdin
        assert self._process.stdout
        self.output, self._said, self.trace = self._process.stdout.fileno(), bytearray(), list[Trace]()
        self._input, self._job = self._process.stdin.fileno(), pickle.dumps((job, groups))

    def send(self) -> None:
        # If it has failed to start, `read` will say why.
        with suppress(BrokenPipeError), open(self._input, "wb", closefd=False) as stream:
            stream.write(self._job)

    def read(self) -> int:
        """Take in what it has written, and return the progress."""
        data = os.read(self.output, 2**20)
        rest = data if self._said else data.lstrip(b".")
        self._said += rest
        if not data:
            if self._process.wait():
                raise self._failure()
            self.trace.append(pickle.loads(self._said))
        return len(data) - len(rest)


def run(jobs: Sequence[Job], label: str | None = None) -> list[Trace]:
    """Run each job in a twin of its own, all at once."""
    require(any(isinstance(job.defence, Fail2ban) for job in jobs))
    with ExitStack() as stack, progress(label, 100 * len(jobs)) as advance:
        twins = [_Twin(job, stack) for job in jobs]
        for twin in twins:
            twin.send()
        while running := {twin.output: twin for twin in twins if not twin.trace}:
            for ready in select.select(list(running), [], [])[0]:
                advance(running[ready].read())
    return [twin.trace[0] for twin in twins]


def _failure(complaint: str) -> TocsinError:
    if complaint.startswith("unshare:"):
        return TocsinError(
            f"this user may not make namespaces ({complaint}). Allow user namespaces, or run as root"
        )
    return TocsinError(f"the twin failed: {complaint[-2000:] or 'it was killed'}")
