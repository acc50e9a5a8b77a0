"""What the text in a cell means, a whole column at a time."""

import re

import numpy as np
import polars as pl

PLAIN_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,18}")
SHEET_ERROR = r"N/A|[A-Z/0]+[!?]"
"""What follows the `#` of a failed formula, which is a cell and not a comment."""
NUMBER = re.compile(r"[-+]?([0-9]++[.,]?[0-9]*+|\.[0-9]+)([eE][-+]?[0-9]+)?")

_DECIMAL_COMMA = r"^[-+]?(\d+|[1-9]\d{0,2}(\.\d{3})+)(,\d+)?([eE][-+]?\d+)?$"
_DECIMAL_POINT = r"^[-+]?(\d+|[1-9]\d{0,2}(,\d{3})+)(\.\d+)?([eE][-+]?\d+)?$"
_THOUSANDS_POINT = r"^[-+]?(\d+|[1-9]\d{0,2}\.\d{3})$"
_SPACED_THOUSANDS = r"^[-+]?\d{1,3}([\s'\u2019]\d{3})+([.,]\d+)?$"


def shown(value: object) -> str:
    """A user's text as it may appear in a message: quoted, short, with no control characters."""
    text = str(value)
    return repr(text if len(text) <= 60 else text[:57] + "...")


def plain_integers(text: pl.Series) -> pl.Series:
    """The column as integers if that loses nothing (`007`, `+7` and `-0` would), else as it is."""
    if text.dtype != pl.String or (len(text) and not PLAIN_INTEGER.fullmatch(text[0] or "0")):
        return text
    integers = text.cast(pl.Int64, strict=False)
    if integers.null_count() > text.null_count():
        return text
    # Any other spelling of an integer is longer than the plain one, so one total settles it.
    written = text.str.len_bytes().cast(pl.Int64).sum()
    return integers if written == _plain_length(integers) else text


def _plain_length(integers: pl.Series) -> int:
    values = integers.drop_nulls().to_numpy()
    sizes = np.abs(values).view(np.uint64)
    powers = (10**power for power in range(1, len(str(sizes.max(initial=0)))))
    digits = len(values) + sum(np.count_nonzero(sizes >= power) for power in powers)
    return int(digits + np.count_nonzero(values < 0))


def has_padding(data: bytes) -> bool:
    """Whether a field may be `007`, `+7` or `-0`, which a parser of integers would tidy."""
    if b"+" in data or re.match(rb"0\d", data) or (b"-" in data and re.search(rb"-0(?!\.)", data)):
        return True
    text, step = np.frombuffer(data, np.uint8), 1 << 17  # A step's masks stay in the cache.
    for start in range(0, len(text), step):
        window = text[start : start + step + 2]
        digit = window - ord("0") < 10
        inside = digit[:-2] | (window[:-2] == ord("."))
        if ((window[1:-1] == ord("0")) & digit[2:] & ~inside).any():
            return True
    return False


def narrowed(column: pl.Series) -> pl.Series:
    """Integers in half the memory, where they fit."""
    if column.dtype != pl.Int64:
        return column
    narrow = column.cast(pl.Int32, strict=False)
    return narrow if narrow.null_count() == column.null_count() else column


def numbers(text: pl.Series, decimal_comma: bool = False) -> pl.Series:
    """Integers if all are written as such, else floats. What is not a number becomes null.

    Thousands marks and decimal commas are read where the column allows only one reading.
    Where it allows both, `decimal_comma` settles `1,234`, but casts doubt on `1.234`.
    """
    parsed = _parsed(text)
    if decimal_comma and parsed.dtype.is_float() and text.str.contains(_THOUSANDS_POINT).all():
        return text.cast(pl.Int64, strict=False)
    if parsed.null_count() == text.null_count():
        return parsed
    text = text.str.replace("\u2212", "-", literal=True)
    text = text.str.replace_all(r"[\s'\u2019]", "").zip_with(
        text.str.contains(_SPACED_THOUSANDS), text
    )
    marked = text.filter(text.str.contains(r"^[-+]?\d[\d.,]*([eE][-+]?\d+)?$"))
    comma, point = (marked.str.contains(form).all() for form in (_DECIMAL_COMMA, _DECIMAL_POINT))
    if comma and (decimal_comma or not point) and marked.str.contains(",").any():
        text = text.str.replace_all(".", "", literal=True).str.replace(",", ".", literal=True)
    elif point and not comma:
        text = text.str.replace_all(",", "", literal=True)
    return _parsed(text)


def _parsed(text: pl.Series) -> pl.Series:
    if not len(text) or "." not in (text[0] or ""):
        integers = text.cast(pl.Int64, strict=False)
        if integers.null_count() == text.null_count():
            return integers
        if text.str.contains(r"^[-+]?\d+$").all():
            return integers  # Those past 64 bits are null: as floats they would be inexact.
    return text.cast(pl.Float64, strict=False)


def typed(column: pl.Series, decimal_comma: bool = False) -> pl.Series:
    """Text as int, float or bool if every cell is one. Zero-padded codes stay text."""
    if column.dtype != pl.String:
        return column
    first = column.drop_nulls().head(1)
    if first.str.to_lowercase().is_in(["true", "false"]).all():
        lower = column.str.to_lowercase()
        return lower == "true" if lower.is_in(["true", "false"]).all() else column
    if not first.str.contains(r"(?i)^[-+]?([\d.]|inf|nan)").all():
        return column
    parsed = numbers(column, decimal_comma)
    lossless = parsed.null_count() == column.null_count()
    return parsed if lossless and not column.str.contains(r"^-?0\d").any() else column
