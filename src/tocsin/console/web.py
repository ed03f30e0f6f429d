"""What the console's applications share: errors as JSON, the token as a dependency, static files, the API's page."""

from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path
from string import Template
from typing import Annotated, Any, TypeVar

from fastapi import Depends, FastAPI, HTTPException, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse, Response
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from tocsin import __version__
from tocsin.console.server import REPORT_HEADERS
from tocsin.console.tokens import Forbidden, Unauthorised, authenticate
from tocsin.core.errors import TocsinError
from tocsin.core.text import printable
from tocsin.report.page import TEMPLATES, Page

T = TypeVar("T")
STATIC = Path(__file__).parent / "static"
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
_FILES = {path.relative_to(STATIC).as_posix(): path for path in STATIC.rglob("*") if path.suffix in _TYPES}
_FILES["page.css"] = TEMPLATES / "page.css"


def new_app(title: str, description: str, statuses: Mapping[type[TocsinError], int] | None = None) -> FastAPI:
    """An application with `static/NAME`, `openapi.json` and `docs`. Errors are 422, but for those in `statuses`.

    FastAPI's own documentation pages load from the network, so they are off.
    """
    app = FastAPI(title=title, description=description, version=__version__, docs_url=None, redoc_url=None)
    codes: dict[type[TocsinError], int] = {Unauthorised: 401, Forbidden: 403, **(statuses or {})}

    @app.exception_handler(TocsinError)
    async def refuse(_: Request, error: TocsinError) -> Response:
        code = codes.get(type(error), 422)
        return JSONResponse(
            {"detail": error.message}, code, {"WWW-Authenticate": "Bearer"} if code == 401 else None
        )

    @app.exception_handler(RequestValidationError)
    async def explain(_: Request, error: RequestValidationError) -> Response:
        faults = [f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors()]
        return JSONResponse({"detail": printable("; ".join(faults))}, 422)

    @app.get("/static/{name:path}", include_in_schema=False)
    def static(name: str) -> Response:
        return _static_file(name)

    @app.get("/docs", include_in_schema=False)
    def docs() -> Response:
        return HTMLResponse(_api_page(app.openapi()).html(), headers=REPORT_HEADERS)

    return app


def shell(kind: str, part: str) -> Response:
    """An empty page, which the script and styles in `static/PART` fill."""
    template = Template(_FILES["shell.html"].read_text("utf-8"))
    return HTMLResponse(template.substitute(title=kind.title(), kind=kind, part=part))


def _static_file(name: str) -> Response:
    if name not in _FILES:
        raise HTTPException(404)
    return Response(_FILES[name].read_bytes(), media_type=_TYPES[_FILES[name].suffix])


def token_holder(holder: Callable[[str], T | None]) -> Callable[..., Awaitable[T]]:
    """A dependency that gives whoever holds the request's token. `holder` looks up a digest, and must be quick."""
    scheme = HTTPBearer(auto_error=False)

    async def find(given: Annotated[HTTPAuthorizationCredentials | None, Depends(scheme)]) -> T:
        return authenticate(given.credentials if given else None, holder)

    return find


def _api_page(schema: dict[str, Any]) -> Page:
    page = Page(schema["info"]["title"], "Also as openapi.json, beside this page.", kind="API")
    page.paragraph(schema["info"]["description"]).section("Calls")
    for path, methods in schema["paths"].items():
        for method, call in methods.items():
            sides = {"Takes": call.get("requestBody", {}), "Gives": call["responses"].get("200", {})}
            shapes = {verb: side.get("content", {}).get("application/json") for verb, side in sides.items()}
            notes = [f"{verb} {_type(shape['schema'])}." for verb, shape in shapes.items() if shape]
            asked = [f"{own['name']} ({_type(own['schema'])})" for own in call.get("parameters", ())]
            notes += [f"Query: {', '.join(asked)}."] * bool(asked)
            page.heading(f"{method.upper()} {path}").paragraph(
                " ".join([call.get("description", ""), *notes])
            )
    page.section("Types")
    for name, model in schema["components"]["schemas"].items():
        if "ValidationError" not in name:
            page.heading(name).paragraph(model.get("description", ""))
            page.table(["key", "type"], [[key, _type(field)] for key, field in model["properties"].items()])
    return page


def _type(schema: dict[str, Any]) -> str:
    if "anyOf" in schema:
        return " or ".join(map(_type, schema["anyOf"]))
    if "items" in schema:
        return f"list of {_type(schema['items'])}"
    named = schema.get("$ref", schema.get("type", "any")).split("/")[-1]
    return " or ".join(map(str, schema.get("enum", [named])))
