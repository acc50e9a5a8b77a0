"""Visibility expressions, in the syntax that HBase and Accumulo share."""

import re
from collections.abc import Iterable

_PLAIN = re.compile(r"\w+", re.ASCII)


def quote(authorization: str) -> str:
    """The expression that one authorization satisfies."""
    if _PLAIN.fullmatch(authorization):
        return authorization
    return '"' + re.sub(r'["\\]', r"\\\g<0>", authorization) + '"'


def conjunction(labels: Iterable[str]) -> str:
    """The expression that only those who satisfy all of `labels` satisfy."""
    terms = sorted(labels)
    if len(terms) == 1:
        return terms[0]
    return "&".join(f"({term})" if "|" in term else term for term in terms)
