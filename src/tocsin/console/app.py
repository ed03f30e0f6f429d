"""The console for a folder of results: incidents and their watchers, reports, triage desks, and policies."""

import hmac
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from urllib.parse import quote

from fastapi import APIRouter, Depends, FastAPI
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import FileResponse, HTMLResponse, Response
from starlette.types import Receive, Scope, Send

from tocsin.console.examine.api import MODELS, examine_api
from tocsin.console.folder import Folder, Missing
from tocsin.console.server import REPORT_HEADERS
from tocsin.console.tokens import digest
from tocsin.console.watchers import watcher_api
from tocsin.console.web import new_app, shell, token_holder
from tocsin.core.files import AnyPath
from tocsin.report.page import Page

# A report runs in an origin of its own, so that a doctored one cannot reach the token.
_SANDBOX = {"Content-Security-Policy": "sandbox allow-scripts allow-downloads; frame-ancestors 'none'"}
_ABOUT = "Send the header 'Authorization: Bearer TOKEN'. Paths are relative to the folder that is served."


def _contents_api(folder: Folder, token: str) -> APIRouter:
    api = APIRouter()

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
    signed_in = Depends(token_holder({digest(token): True}.get))
    for api in (_contents_api(folder, token), watcher_api(folder), examine_api(folder)):
        app.include_router(api, prefix="/api", dependencies=[signed_in])

    @app.get("/", include_in_schema=False)
    def home() -> Response:
        return shell("console", "console")

    @app.get("/reports/{ticket}/{path:path}", include_in_schema=False)
    def report(ticket: str, path: str) -> Response:
        valid = hmac.compare_digest(ticket.encode(errors="replace"), _ticket(token, path).encode())
        if valid and folder.entry(path):
            return FileResponse(folder.find(path, "report"), media_type="text/html", headers=_SANDBOX)
        page = Page("This link has run out", kind="Console").paragraph(
            "The console has been restarted, or the report has been moved. Open it again from the console's Files."
        )
        return HTMLResponse(page.html(), 404, REPORT_HEADERS)

    with ExitStack() as stack:
        app.mount("/desks", _Desks(folder, stack))
        yield app
