"""What a web request means, whichever server logged it."""

import polars as pl

# A client can invent methods without end, and each would be a signature never seen before.
_METHODS = (
    "GET HEAD POST PUT DELETE CONNECT OPTIONS TRACE PATCH PROPFIND PROPPATCH MKCOL COPY MOVE LOCK UNLOCK"
)
_REQUEST, _METHOD, _STATUS = pl.col("request"), pl.col("method"), pl.col("status")
_IS_HTTP = _REQUEST.str.contains(r"^[A-Z_-]+ (?:/|[^ ].* HTTP/[0-9.]+$|[^ ] HTTP/)")
_WORDS = _REQUEST.str.split_exact(" ", 1).struct
# HAProxy writes the target of HTTP/2 with its host, which in HTTP/1 would ask for a proxy.
_TARGET = (
    pl.when(_REQUEST.str.ends_with("HTTP/2.0"))
    .then(_WORDS[1].str.replace("^https?://[^/]*", ""))
    .otherwise(_WORDS[1])
)
_SPLIT = {
    "method": pl.coalesce(_METHOD, pl.when(_IS_HTTP).then(_WORDS[0])),
    "path": pl.coalesce("path", pl.when(_IS_HTTP).then(_TARGET).otherwise(_REQUEST)),
}
_NAMED = pl.col("user").is_not_null()
_MEANING = {
    "signature": pl.concat_str(
        pl.when(_METHOD.is_in(_METHODS.split())).then(_METHOD).otherwise(pl.lit("OTHER")),
        pl.lit(" "),
        _STATUS.str.head(1).fill_null("0"),
        pl.lit("xx"),
    ),
    "outcome": pl.when(_NAMED & (_STATUS == "401"))
    .then(pl.lit("failure"))
    .when(_NAMED & (_STATUS.str.starts_with("2") | (_STATUS == "304")))
    .then(pl.lit("success")),
}


def complete(rows: pl.DataFrame, answered: bool) -> pl.DataFrame:
    """Split the request line. If `answered`, name each event by its method and status, and find the logins."""
    absent = [name for name in ("request", "method", "path", "status", "user") if name not in rows]
    rows = rows.with_columns(pl.lit(None, pl.String).alias(name) for name in absent)
    if rows["request"].null_count() < rows.height:
        rows = rows.lazy().with_columns(**_SPLIT).collect()  # lazily, shared parts are worked out once
    rows = rows.drop("request")
    return rows.with_columns(**_MEANING) if answered else rows
