"""The one way that Tocsin serves: on loopback unless told otherwise, behind `RequestGuard`."""

import gc
import ipaddress
import logging
import socket
import sys
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from urllib.parse import urlsplit

import uvicorn
from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tocsin.core.errors import TocsinError

MAX_BODY = 64 * 1024
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
    "Referrer-Policy": "no-referrer",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}
# For a report, which carries a policy of its own that names its inline scripts.
REPORT_HEADERS = {"Content-Security-Policy": "frame-ancestors 'none'"}

log = logging.getLogger("tocsin")


class RequestGuard:
    """Refuse unknown host names and large bodies, and add those of `HEADERS` that a response lacks.

    A page elsewhere can reach this server only by pointing a name of its own at it, so addresses are all
    allowed, and of names only `localhost` and `names`.
    """

    def __init__(self, app: ASGIApp, names: Collection[str] = ()) -> None:
        self.app, self.names = app, {"localhost", *(name.lower() for name in names)}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        refusal = None if scope["type"] == "lifespan" else self._refusal(Headers(scope=scope))
        await (refusal or self.app)(scope, receive, with_headers)

    def _refusal(self, headers: Headers) -> JSONResponse | None:
        if not self._is_ours(headers.get("host", "")):
            return JSONResponse(
                {"detail": "unknown host name; to allow it, serve with --allow-host NAME"}, 400
            )
        if "transfer-encoding" in headers:
            return JSONResponse({"detail": "send the body with a Content-Length"}, 411)
        if int(headers.get("content-length", 0)) > MAX_BODY:
            return JSONResponse({"detail": f"the body is larger than the limit of {MAX_BODY:,} bytes"}, 413)
        return None

    def _is_ours(self, host: str) -> bool:
        try:
            name = urlsplit(f"//{host}").hostname or ""
            return name in self.names or bool(ipaddress.ip_address(name))
        except ValueError:
            return False


def listen(host: str = "127.0.0.1", port: int = 0) -> socket.socket:
    """A listening socket. Port 0 takes a free one."""
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except (OSError, OverflowError) as error:
        raise TocsinError(f"cannot listen on {host}, port {port}: {error}; try another --port") from error
    # Connections inherit this. Without it, each response waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    if not ipaddress.ip_address(listener.getsockname()[0]).is_loopback:
        log.warning("other machines can connect, and tokens travel unencrypted; put a TLS proxy in front")
    return listener


def url_of(listener: socket.socket) -> str:
    address, port = listener.getsockname()[:2]
    if ipaddress.ip_address(address).is_unspecified:
        return f"http://{socket.gethostname()}:{port}/"
    return f"http://[{address}]:{port}/" if ":" in address else f"http://{address}:{port}/"


def make_server(app: ASGIApp, names: Collection[str] = ()) -> uvicorn.Server:
    """Run it with `run([listener])`, and stop it from another thread by setting `should_exit`."""
    config = uvicorn.Config(
        RequestGuard(app, names),
        log_config=None,
        access_log=False,
        server_header=False,
        proxy_headers=False,
        ws="none",
        timeout_graceful_shutdown=3,
    )
    return uvicorn.Server(config)


def serve(
    app: ASGIApp,
    host: str = "127.0.0.1",
    port: int = 0,
    *,
    names: Sequence[str] = (),
    ready: Callable[[str], object] = print,
) -> None:
    """Serve until Ctrl-C. `ready` gets the URL once connections are accepted. `names` are further host names."""
    with listen(host, port) as listener, suppress(KeyboardInterrupt):
        url = url_of(listener)
        server = make_server(app, [host, urlsplit(url).hostname or host, *names])
        # A request gives up the GIL at each query. By default, a busy thread would keep it for 5 ms each time.
        sys.setswitchinterval(0.0002)
        gc.freeze()  # or full collections walk every imported library, in the middle of requests
        ready(url)
        server.run([listener])
