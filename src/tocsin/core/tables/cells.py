"""Numbers in the cells of a table, however their decimals and thousands are marked."""

import re

import polars as pl

MISSING = ["na", "n/a", "#n/a", "nan", "null", "?"]
# The decimal mark, and the whole numbers that go with it.
_PATTERNS = {
    ",": r"^[-+]?(?:[0-9]+|[1-9][0-9]{0,2}(?:[.\s'][0-9]{3})+)(?:,[0-9]+)?(?:[eE][-+]?[0-9]+)?$",
    ".": r"^[-+]?(?:[0-9]+|[1-9][0-9]{0,2}(?:[,\s'][0-9]{3})+)(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?$",
}
_NUMBER_LIKE = re.compile(r"[-+\N{MINUS SIGN}\d.,'\se]*(?:inf|infinity|nan)?")


def _cast(cells: pl.Series) -> pl.Series | None:
    """Cast every cell to an integer, or else to a float, or give up."""
    for dtype in (pl.Int64, pl.Float64):
        if cells.head(8).cast(dtype, strict=False).null_count() == cells.head(8).null_count():
            cast = cells.cast(dtype, strict=False)
            if cast.null_count() == cells.null_count():
                return cast
    return None


def _tidy(cells: pl.Series) -> pl.Series:
    cells = cells.str.strip_chars().str.replace("\N{MINUS SIGN}", "-", literal=True)
    return cells.set(cells.str.to_lowercase().is_in([*MISSING, ""]).fill_null(False), None)


def fits(cells: pl.Series, mark: str) -> pl.Series:
    """Mark the cells that are missing, or are numbers if `mark` is the decimal mark."""
    return _tidy(cells).str.contains(_PATTERNS[mark]).fill_null(True)


def decimal_marks(cells: pl.Series) -> list[str]:
    """List the decimal marks with which every cell is a number."""
    return [mark for mark in _PATTERNS if fits(cells.head(8), mark).all() and fits(cells, mark).all()]


def to_numbers(cells: pl.Series, mark: str | None = None) -> pl.Series | None:
    """Read a column of text as numbers. None if it holds words, or could be read in two ways.

    `mark` is the decimal mark that the rest of the file uses, if it shows one.

    >>> to_numbers(pl.Series(["1.234,5", "n/a"])).to_list(), to_numbers(pl.Series(["1,234"]))
    ([1234.5, None], None)
    """
    if mark != "," and (plain := _cast(cells)) is not None:
        return plain
    marks = decimal_marks(cells)
    if len(marks) == 2 and mark is None and cells.str.contains(",", literal=True).any():
        return None
    if not marks:
        return _cast(_tidy(cells)) if _cast(_tidy(cells.head(8))) is not None else None
    mark = mark if mark in marks else marks[-1]
    grouping = r"[.\s']" if mark == "," else r"[,\s']"
    return _cast(_tidy(cells).str.replace_all(grouping, "").str.replace(",", ".", literal=True))


def _starts_with_words(cells: pl.Series) -> bool:
    """Most columns of text show it at once, which spares trying them as numbers."""
    first = (cell.strip().lower() for cell in cells.head(8) if cell)
    return any(cell not in MISSING and not _NUMBER_LIKE.fullmatch(cell) for cell in first)


def type_columns(frame: pl.DataFrame) -> pl.DataFrame:
    """Give each column of text that holds only numbers a numeric type."""
    texts = [column for column in frame if column.dtype == pl.String and not _starts_with_words(column)]
    plain = {column.name: _cast(column) for column in texts}
    marks = {tuple(decimal_marks(column)) for column in texts if plain[column.name] is None}
    floats = any(cast is not None and cast.dtype == pl.Float64 for cast in [*plain.values(), *frame])
    mark = "," if (",",) in marks else "." if floats or (".",) in marks else None
    columns = frame.to_dict()
    for column in texts:
        cast = plain[column.name]
        if cast is None or (mark == "," and cast.dtype == pl.Float64):
            cast = to_numbers(column, mark)
        columns[column.name] = _unless_lossy(column, cast)
    return pl.DataFrame(columns)


def type_plain_columns(frame: pl.DataFrame) -> pl.DataFrame:
    """`type_columns` for only those whose numbers have no marks but a decimal point."""
    return pl.DataFrame([_unless_lossy(column, _cast(column)) for column in frame])


def _unless_lossy(cells: pl.Series, cast: pl.Series | None) -> pl.Series:
    """Codes such as 007 would lose their zeros, and words such as "null" their only meaning."""
    if cast is None or cast.null_count() == len(cast):
        return cells
    coded = cast.dtype == pl.Int64 and cells.str.contains("^0.").any()
    return cells if coded else cast
