"""The triage desk as an application for one project. Its URLs are all relative, so it mounts under any prefix."""

import tempfile
from typing import Annotated

from fastapi import Depends, FastAPI
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import Response
from pydantic import BaseModel, ConfigDict, Field

from tocsin.console.tokens import Forbidden
from tocsin.console.web import new_app, shell, token_holder
from tocsin.triage.desk import Conflict, Desk, Overview, Person, export, overview
from tocsin.triage.desk.exports import available
from tocsin.triage.desk.overview import Progress, progress
from tocsin.triage.desk.service import Receipt, Turn

_ABOUT = (
    "Send the header 'Authorization: Bearer TOKEN' with every call; the token alone says who is calling. "
    "An error is {detail: text}, with the status 401 (token), 403 (leads only), 409 (lease) or 422 (request)."
)


class Answer(BaseModel):
    """A null label declines the item. `seconds` is the time spent on it. `correct` replaces an earlier answer."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    lease: str = Field(pattern=r"^[\w-]{1,64}$")
    label: str | None
    seconds: float | None = Field(default=None, ge=0)
    correct: bool = False


class Ruling(BaseModel):
    """A null label opens the item again."""

    model_config = ConfigDict(extra="forbid")

    item: int
    label: str | None


def desk_app(desk: Desk) -> FastAPI:
    """The pages and API of a desk. The caller keeps the desk open, in `with`, while it serves."""
    app = new_app("Triage desk", _ABOUT, {Conflict: 409})
    caller = Depends(token_holder(desk.project.holder))

    async def require_lead(person: Annotated[Person, caller]) -> None:
        if not person.lead:
            raise Forbidden("only a lead may do this")

    leads_only = [Depends(require_lead)]

    @app.get("/", include_in_schema=False)
    def home() -> Response:
        return shell("triage", "desk")

    @app.get("/api/me")
    def me(person: Annotated[Person, caller]) -> Progress:
        """Who you are, the classes, and how far you have come."""
        return progress(desk, person)

    # On the event loop, as a hop to a thread would cost more than the usual work.
    @app.post("/api/next")
    async def next_item(person: Annotated[Person, caller]) -> Turn:
        """Lease your next item. Until you answer, this gives the same item and renews the lease."""
        return desk.next_at_once(person) or await run_in_threadpool(desk.next, person)

    @app.post("/api/release", status_code=204)
    def release(person: Annotated[Person, caller]) -> None:
        """Give back the item that you hold, and its part of the budget."""
        desk.release(person)

    @app.post("/api/answers")
    def answer(given: Answer, person: Annotated[Person, caller]) -> Receipt:
        """Answer for a lease. The reply comes once the answer is on disk. It is safe to send again."""
        return desk.answer(person, given.lease, given.label, given.seconds, correct=given.correct)

    @app.get("/api/overview", dependencies=leads_only)
    def look() -> Overview:
        """For leads: progress, spending, skills, disagreements and rulings."""
        return overview(desk)

    @app.post("/api/gold", dependencies=leads_only)
    def rule(ruling: Ruling) -> Ruling:
        """For leads: settle an item's label. It then counts as known, and tests the analysts who answer it."""
        desk.project.set_gold(ruling.item, ruling.label)
        return ruling

    @app.get("/api/exports", dependencies=leads_only)
    def exports() -> list[str]:
        """For leads: the names of the files that can be exported now."""
        return available(desk)

    @app.get("/api/exports/{name}", dependencies=leads_only, response_class=Response)
    def download(name: str) -> Response:
        """For leads: one of those files."""
        with tempfile.TemporaryDirectory() as folder:
            content = export(desk, folder, [name])[0].read_bytes()
        kind = "text/csv" if name.endswith(".csv") else "application/octet-stream"
        return Response(
            content, media_type=kind, headers={"Content-Disposition": f'attachment; filename="{name}"'}
        )

    return app
