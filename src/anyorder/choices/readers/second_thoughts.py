"""The words round an answer in a reply: whether they take it back, or make it the conclusion."""

import re

from anyorder.choices.constraints.phrases import BEFORE_A_THINGS_LETTER
from anyorder.choices.readers.option_names import DECORATION, NOUN, OptionNames

PRAISE = r"(?:is|was|seems) (?:\w+ly )?(?:the )?(?:correct|right|best|better)\b|wins\b"
_CHOSEN = "CHOSEN"  # stands for the answer's own label and text, which may be such words as "No"
_CLOSING = r"""[ \t*_`"'$)}\]>\\\u3011\uff09]{0,8}"""

_INTERJECTION = "wait|no|nope|sorry|oops|correction|hold on|nein|warte|non|attendez|espera|нет"
_CORRECTION = re.compile(
    r"(?:\A|[.!?\n\u3002\u2026])[^\w\n.!?]{0,8}(?:(?:but|however|oh|ah|hmm+),? )?"  # it opens a sentence
    rf"(?:(?:{_INTERJECTION})(?:[,.!:\u2026\u2014]| [-\u2014])|wait no\b|no wait\b|actually\b"
    r"|scratch that|or rather\b|不对|等等"
    r"|on (?:second thought|reflection)|my (?:mistake|bad)|I (?:meant?|was wrong|made a mistake)\b)"
    r"|\b(?:I|I.ll|I will|let me) (?:switch|change|revise|retract)\b",
    re.IGNORECASE,
)
_DENIAL = re.compile(
    r"\A[\W_]*+(?:but )?(?:(?:that|this|which|it)\W+)?(?:(?:is|was|s|would be|seems) )?(?:\w+ly )?"
    r"(?:wrong|incorrect|(?:not|isn.t) (?:right|correct|it))(?:[.,;!)]|\s+(?:because|so)\b|[ \t]*$)"
    r"|\A[* ]*+(?:is|was|would|looks|seems)(?: (?!because|since|as )\w+){0,4}"
    r" (?:wrong|worse|tempting|mistake)"
    r"|\A[^\w\n]*?[?\u274c\u2717]|\A[^\w\n]*+or\b"  # "B?" and "B or"
    rf"|\bnot[^\w\n]{{1,5}}{_CHOSEN}{_CLOSING}(?:[.,;!]|$)",
    re.IGNORECASE | re.MULTILINE,
)
_NEGATIVE = re.compile(
    r"n['\u2019]t\b|\b(?:no|nope|not|cannot|never|wrong|incorrect|mistake|bad|oops|sorry|other|worse)\b",
    re.IGNORECASE,
)
_AFFIRMED = re.compile(
    rf"(?:{_CHOSEN}{_CLOSING}(?:is (?:still |indeed )?(?:right|correct|better)|it is)|\b[Yy]es)[.!]?\s*\Z"
)
_PUT_FORWARD = re.compile(
    r"(?<![A-Za-z0-9.,])(?P<label>[A-Z]|[0-9]+|Yes|No)"
    rf"(?:{_CLOSING}(?:[.!](?!\w)|\u3002|\s*+\Z)"  # it ends a sentence
    rf"|{_CLOSING}(?:{PRAISE})(?: {NOUN}| one| overall)?(?:[.!]| because| than|\s*+\Z)"
    r"|(?<=[\[\u3010][A-Z]))"  # it stands in brackets
)
_SAID_TO_BE = re.compile(r"(?:\b(?:is|so|be)|['\u2019]s) ([^.!,\n]{1,80})(?:[.!]|$)", re.MULTILINE)
_CLAUSE_START = re.compile(r"[.,;:!?\n\u3002\uff0c]|\b(?:so|but)\b")
_IN_PASSING = re.compile(
    rf"{_CHOSEN}|n['\u2019]t\b|\b(?:not|no|than|over|unlike|compared|instead|out|if|worse|mistake)\b"
    rf"|\b(?:of|in|by|from|and|or|nor|as|(?:superior|preferable|similar) to)\W+(?:{NOUN}\W+)?$",
    re.IGNORECASE,
)
_RULED_OUT = re.compile(  # "Eliminated: A, C"
    rf"(?:eliminated|ruled out|(?:incorrect|wrong|other) {NOUN}s?)\W*:(?:\W|\b\w\b|and)*$", re.IGNORECASE
)
_LIST_ITEM = re.compile(rf"\n[^\w\n]*(?:{NOUN}\W+)?\w+{_CLOSING}\.\Z", re.IGNORECASE)

_BEFORE_A_CONCLUSION = re.compile(
    r"(?:[\n.:!?=\u2014\u2192\u3002\uff0c\uff1a]|(?<!\]\])[,;]|[ -][->]"
    r"|\b(?:so|thus|therefore|hence|then|but|is|be|reflection|actually|rather|meant?"
    r"|final|finally|verdict|choose|pick|go with|wins|better))[*_$ \t]*\Z",
    re.IGNORECASE,
)
_MORE_WORDS = re.compile(r"[*_$ \t]*+(?!(?:because|since|as|for|wins)\b)\w")
_DISOWNING = re.compile(
    r"(?:n['\u2019]t|\b(?:if|not|wrong|worse|weaker|loser|rejected|might|could"
    r"|my first|initial|initially|previous|some|others|says|wrote|ends|contains))\b[^.,;!?\n]*\Z",
    re.IGNORECASE,
)


def _puts_another_forward(text: str, names: OptionNames) -> bool:
    for match in _PUT_FORWARD.finditer(text):
        if match["label"] not in names.labels:
            continue
        before, after = text[max(0, match.start() - 200) : match.start()], text[match.end() : match.end() + 8]
        opens_an_item = _LIST_ITEM.search(before + match[0]) and after.strip(DECORATION)
        is_no_pick = opens_an_item or BEFORE_A_THINGS_LETTER.search(before) or _RULED_OUT.search(before)
        if not is_no_pick and not _IN_PASSING.search(_CLAUSE_START.split(before)[-1]):
            return True
    return any(names.exactly(said) is not None for said in _SAID_TO_BE.findall(text))


def corrects(text: str) -> bool:
    """Whether it holds such words as "Wait, no"."""
    return bool(_CORRECTION.search(text))


def _stands_by_it(after: str, names: OptionNames) -> bool:
    """Whether "Wait," or "Actually" leads back to the same option, with no denial and no other named."""
    if not (doubt := _CORRECTION.search(after)) or _NEGATIVE.search(rest := after[doubt.start() :]):
        return False
    words = set(re.findall(r"\w+", rest))
    others = words & set(names.labels) or any(text.casefold() in rest.casefold() for text in names.texts)
    return bool(_AFFIRMED.search(rest)) and not others


def takes_back(after: str, position: int, names: OptionNames) -> bool:
    """`after` is all that follows the answer, which is the option at `position`. It may just explain it."""
    if not after.strip():
        return False
    label, text = re.escape(names.labels[position]), re.escape(names.texts[position] or _CHOSEN)
    after = re.sub(rf"(?<![A-Za-z0-9])(?:(?i:{text})|{label})(?![A-Za-z0-9])", _CHOSEN, after)
    is_corrected = corrects(after) and not _stands_by_it(after, names)
    return is_corrected or bool(_DENIAL.search(after)) or _puts_another_forward(after, names)


def disowns(before: str) -> bool:
    """Whether the answer after these words is one that the reply only speaks of, as in "Some say"."""
    return bool(_DISOWNING.search(before))


def concludes(before: str, after: str) -> bool:
    """Whether a marker between these texts stands as a conclusion does."""
    return bool(_BEFORE_A_CONCLUSION.search(before)) and not _MORE_WORDS.match(after)
