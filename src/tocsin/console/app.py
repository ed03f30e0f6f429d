"""The console for a folder of results: reports, watchers, triage desks, and the examination of policies."""

import hmac
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal
from urllib.parse import quote

from fastapi import APIRouter, Depends, FastAPI
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import FileResponse, Response
from pydantic import Field
from starlette.types import Receive, Scope, Send

from tocsin.console import subjects
from tocsin.console.episodes import network_episode
from tocsin.console.examine import Examination, Move, View
from tocsin.console.folder import Folder, Missing
from tocsin.console.tokens import digest
from tocsin.console.web import new_app, shell, token_holder
from tocsin.core.config import Config, read_config
from tocsin.core.errors import TocsinError
from tocsin.core.examples import EXAMPLES
from tocsin.core.files import AnyPath
from tocsin.respond.live import State
from tocsin.twin.jobs import LOGS

# A report runs in an origin of its own, so that a doctored one cannot reach the token.
_SANDBOX = {"Content-Security-Policy": "sandbox allow-scripts allow-downloads; frame-ancestors 'none'"}
_ABOUT = "Send the header 'Authorization: Bearer TOKEN'. Paths are relative to the folder that is served."
MODELS = sorted(
    path.stem for path in (EXAMPLES / "stopping").glob("*.yaml") if "onset" in path.read_text("utf-8")
)


class Examined(Config):
    """`path` is a log or a trace, which need a `policy`; a model or its name; a POMDP's policy; an episode."""

    kind: Literal["log", "trace", "model", "pomdp", "episode"]
    path: str
    policy: str = ""
    seed: int = Field(0, ge=0, lt=2**63)


class Question(Config, defer_build=False):
    subject: Examined
    move: Move = Move()


class Mark(Config, defer_build=False):
    path: str
    alarm: int = Field(ge=0)
    true: bool


def _named_files(part: object) -> Iterator[str]:
    """The other files that a model file draws on."""
    for key, value in part.items() if isinstance(part, dict) else ():
        yield from (
            [str(value)]
            if key in ("histograms", "identified") and isinstance(value, str)
            else _named_files(value)
        )


def _files(folder: Folder, subject: Examined) -> tuple[tuple[Path, ...], Path | None]:
    """The subject's files, and the incidents that label it."""
    if subject.kind == "model" and subject.path in MODELS:
        return (EXAMPLES / "stopping" / f"{subject.path}.yaml",), None
    own = folder.find(subject.path, subject.kind)
    for name in _named_files(read_config(own)) if subject.kind == "model" else ():
        folder.file(str(own.parent / name))
    if subject.kind in ("model", "pomdp", "episode"):
        return (own,), None
    if not subject.policy:
        raise TocsinError("a log needs a policy; put one from `tocsin learn` in the folder")
    logs = [folder.file(str(own.with_name(name))) for name in LOGS] if subject.kind == "trace" else [own]
    labels = [folder.file(str(path)) for path in own.parent.glob("*incidents.csv") if path.name[0] != "."]
    return (folder.find(subject.policy, "policy"), *logs), labels[0] if len(labels) == 1 else None


@lru_cache(2)
def _examination(
    kind: str, files: tuple[Path, ...], incidents: Path | None, seed: int, _versions: object
) -> Examination:
    if kind == "model":
        return Examination(subjects.stopping_episode(files[0], seed))
    if kind == "pomdp":
        return Examination(subjects.pomdp_episode(files[0], seed))
    if kind == "episode":
        return Examination(network_episode(files[0]))
    return Examination(subjects.policy_on_logs(files[0], files[1:], incidents))


def _api(folder: Folder, token: str) -> APIRouter:
    api = APIRouter(prefix="/api", dependencies=[Depends(token_holder({digest(token): True}.get))])

    @api.get("/contents")
    def contents() -> dict[str, Any]:
        """What the folder holds. A report's `url` opens that one report without the token."""
        entries, cut = folder.contents()
        links = {
            "report": lambda path: f"reports/{_ticket(token, path)}/{quote(path)}",
            "desk": lambda path: f"desks/{quote(path)}/-/",
        }
        listed = [{**vars(e), "url": links[e.kind](e.path) if e.kind in links else None} for e in entries]
        return {"folder": folder.root.name, "entries": listed, "models": MODELS, "cut": cut}

    @api.get("/watcher")
    def watcher(path: str) -> dict[str, Any]:
        """A watcher's counts, recent beliefs, decisions and blocks."""
        with State(folder.find(path, "watcher").parent) as state:
            status = state.status()
            return {
                "status": status,
                "running": status["running"],
                "trace": state.get("trace", []),
                "alarms": [{**vars(record), "mark": mark} for record, mark in state.alarms()][::-1],
                "blocks": state.blocks()[-200:],
                "muted": state.muted(),
            }

    @api.post("/watcher/marks")
    def mark(mark: Mark) -> Mark:
        """Mark an alarm true or false."""
        with State(folder.find(mark.path, "watcher").parent) as state:
            state.mark(mark.alarm, mark.true)
        return mark

    @api.post("/examine")
    def examine(question: Question) -> View:
        """Step through a log, a twin's trace or a simulated episode."""
        subject, (files, incidents) = question.subject, _files(folder, question.subject)
        # A log that is still growing stays as it was first read, until its policy changes or another is opened.
        versions = (files[0].stat().st_mtime_ns, *(file.stat().st_ino for file in files))
        return _examination(subject.kind, files, incidents, subject.seed, versions).view(question.move)

    return api


def _ticket(token: str, path: str) -> str:
    return hmac.new(token.encode(), path.encode(errors="replace"), "sha256").hexdigest()[:32]


class _Desks:
    """Serves each triage project at PATH/-/, opened on first use. Analysts bring that project's own tokens."""

    def __init__(self, folder: Folder, stack: ExitStack):
        self._folder, self._stack, self._lock = folder, stack, threading.Lock()
        self._apps: dict[str, FastAPI] = {}

    def _open(self, name: str) -> FastAPI:
        # Imported here, as scikit-learn would hold up the start.
        from tocsin.console.desk import desk_app
        from tocsin.triage.desk import Desk

        with self._lock:
            path = self._folder.find(name, "desk")
            known = str(path.relative_to(self._folder.root))
            if known not in self._apps:
                self._apps[known] = desk_app(self._stack.enter_context(Desk(path)))
            return self._apps[known]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        name = scope["path"].removeprefix(scope["root_path"] + "/").partition("/-/")[0]
        app = self._apps.get(name) or await run_in_threadpool(self._open, name)
        await app({**scope, "root_path": f"{scope['root_path']}/{name}/-"}, receive, send)


@contextmanager
def console(root: AnyPath, token: str) -> Iterator[FastAPI]:
    """The application for a folder. Pass it to `server.serve`."""
    folder, app = Folder(root), new_app("Tocsin console", _ABOUT, {Missing: 404})
    app.include_router(_api(folder, token))

    @app.get("/", include_in_schema=False)
    def home() -> Response:
        return shell("console", "console")

    @app.get("/reports/{ticket}/{path:path}", include_in_schema=False)
    def report(ticket: str, path: str) -> Response:
        if not hmac.compare_digest(ticket.encode(errors="replace"), _ticket(token, path).encode()):
            raise Missing("this link is not valid; open the report from the console")
        return FileResponse(folder.find(path, "report"), media_type="text/html", headers=_SANDBOX)

    with ExitStack() as stack:
        app.mount("/desks", _Desks(folder, stack))
        yield app
