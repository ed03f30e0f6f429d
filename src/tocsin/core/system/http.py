"""One HTTP request, with errors that tell what is worth another try and never show a secret."""

import http.client
import json
import ssl
import time
import urllib.error
import urllib.request
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from urllib.parse import urlsplit

from tocsin.core.errors import TocsinError, Unavailable


class _NoRedirect(urllib.request.HTTPRedirectHandler):
    """A redirect would carry the body, and any token in the headers, somewhere that nobody configured."""

    def redirect_request(self, *_: object, **__: object) -> None:
        return None


def request(
    url: str,
    body: bytes | None,
    headers: Mapping[str, str],
    timeout: float,
    tls: ssl.SSLContext | None = None,
) -> bytes:
    """POST some JSON, or GET if there is no body. Only the host is named in errors: a path is often a secret."""
    host = urlsplit(url).hostname
    opener = urllib.request.build_opener(_NoRedirect, urllib.request.HTTPSHandler(context=tls))
    try:
        asked = urllib.request.Request(url, body, {"Content-Type": "application/json", **headers})
        with opener.open(asked, timeout=timeout) as answer:
            return bytes(answer.read())
    except urllib.error.HTTPError as error:
        with error:
            problem = (
                f"{host} answered {error.code} {http.client.responses.get(error.code, '')}{_cause(error)}"
            )
        if error.code >= 500 or error.code in (408, 429):
            raise Unavailable(problem, wait=retry_after(error.headers.get("Retry-After"))) from None
        raise TocsinError(problem) from None
    except (ValueError, http.client.InvalidURL):
        raise TocsinError(f"the address or a header for {host} holds a character that HTTP forbids") from None
    except (OSError, http.client.HTTPException) as error:
        raise Unreachable(f"cannot reach {host}: {getattr(error, 'reason', None) or error}") from None


class Unreachable(Unavailable):
    """The server gave no answer at all."""


def _cause(error: urllib.error.HTTPError) -> str:
    """The reason that a search server gives. Other bodies may echo the request, and so are not shown."""
    with suppress(ValueError, LookupError, TypeError, OSError, http.client.HTTPException):
        return f": {json.loads(error.read(2**16))['error']['root_cause'][0]['reason'][:300]}"
    return ""


def retry_after(header: str | None) -> float:
    """The seconds that a Retry-After header asks for, as a number or as a date.

    >>> retry_after("10"), retry_after("Wed, 21 Oct 2015 07:28:00 GMT"), retry_after("soon"), retry_after(None)
    (10.0, 0.0, 0.0, 0.0)
    """
    with suppress(ValueError):
        return max(0.0, float(header or 0))
    with suppress(ValueError):
        return max(0.0, parsedate_to_datetime(header or "").timestamp() - time.time())
    return 0.0
