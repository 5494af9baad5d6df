"""Names in users' data, such as labels and systems: when two are one, and when one stands for nothing."""

import re
import unicodedata

_INVISIBLE = re.compile("[\u00ad\u200b\u200e\u200f\u2060\ufeff]")
_TYPOGRAPHY = str.maketrans("\u2010\u2012\u2013\u2014\u2212\u2018\u2019", "-----''")
# What databases, pandas, R and spreadsheets write for an empty cell. "none", "unknown" and "Na" are meant.
_PLACEHOLDER = re.compile(
    r"(?i:#?n/a|n\.a\.?|nan|null|nil|undefined|tbd|unlabell?ed|[(<\[](na|null|none|blank|empty)[)>\]])"
    r"|NA|na|NaT|None|\\N|[-\u2013\u2014]+|\?+|#[A-Z/0]+[!?]|"
)


def name_key(text: str) -> str:
    """The same for every way to write one name: Unicode form, case, white space and kind of dash."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", _INVISIBLE.sub("", text)).translate(_TYPOGRAPHY)
    return " ".join(text.casefold().split())


def is_placeholder(text: str) -> bool:
    """Whether `text` is blank, or what a tool writes for a missing value, such as `N/A` or `NULL`.

    `None` and `NA` can also be options of a question, so look among those first.
    """
    return bool(_PLACEHOLDER.fullmatch(text.strip()))
