"""The colours of pictures and pages. A picture is drawn light; a page may then turn it dark."""

PAPER, PANEL, RULE = "#ffffff", "#f3f5f8", "#dfe3e9"
INK, MUTED, FAINT = "#1c2530", "#5d6977", "#a3adba"
CRITICAL, USUAL, SPARE = "#d1452c", "#3a72b0", "#cfdff1"
SERIES = {
    "blue": USUAL,
    "orange": "#e08a1e",
    "green": "#2f9469",
    "purple": "#8562b8",
    "red": CRITICAL,
    "cyan": "#21a3b5",
    "pink": "#c65b9b",
    "brown": "#8a7a52",
}

THEMED = {
    "paper": (PAPER, "#14181e"),
    "panel": (PANEL, "#1e242d"),
    "rule": (RULE, "#303945"),
    "ink": (INK, "#e6eaf0"),
    "muted": (MUTED, "#a0abb9"),
    "faint": (FAINT, "#657180"),
    "critical": (CRITICAL, "#f47a60"),
    "usual": (USUAL, "#6ba3e0"),
    "spare": (SPARE, "#2b4160"),
}
"""Each of a page's colour variables, in light and in dark."""
