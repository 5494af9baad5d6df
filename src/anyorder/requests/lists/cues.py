"""The words that tell a set from a sequence, and a scale from a menu. In doubt, a list is `other`."""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise, takewhile
from typing import Any


def _any_of(words: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![^\W_])(?:{words})(?![^\W_])", re.IGNORECASE)


DOCUMENT = (
    "doc|document|passage|source|chunk|context|result|snippet|excerpt|article|reference|review|candidate"
    "|resume|cv|product|listing|hit|evidence|faq|paper|abstract|file|information|webpage"
    "|dokument|documento|quelle|fuente|fonte|extrait|документ|источник|文档|文書|资料|来源"
)
EXAMPLE = "example|sample|shot|demonstration|demo"
OPTION = "option|choice|category|label|class|intent|route"
SPEAKERS = {"user", "human", "customer", "assistant", "ai", "agent", "bot", "thought", "observation", "from"}
_SEVERAL = f"(?:{DOCUMENT})s|context|evidence|knowledge base"
_LEADS_TO_DOCUMENTS = _any_of(
    rf"(?:following|these)(?: \w+){{0,2}} (?:{_SEVERAL})|(?:{_SEVERAL})(?=\W*(?:\(.*\)\W*)?$)"
)
_LEADS_TO_EXAMPLES = _any_of(f"(?:{EXAMPLE})s")
_LEADS_TO_RULES = _any_of("when|if|should|must|how|before|after")
_INTRODUCES = re.compile(r"[:>*\uff1a]$|^#|^\S+(?: \S+){0,3}$|\b(?:these|following|below)\b", re.IGNORECASE)
_POINTS_BACK = _any_of(
    "(?:options?|choices?|labels?|categories) above|of (?:these|them|the above)|(?:its|the) (?:letter|number)"
)
_TO_CHOOSE = "choose|pick|select|one of|classify|categori[sz]e"
_CHOOSE = _any_of(_TO_CHOOSE)
_CHOICE = _any_of(
    f"{_TO_CHOOSE}|^which|(?:{OPTION})(?:e?s)?|categories|(?:allowed|valid|possible) (?:values|answers)"
)
_RATING = _any_of(
    r"scale|rate|ratings?|scores?|stars|grade|rubric|relevance|severity|urgency|(?:least|lowest|worst) to \w+"
)
_RULES = _any_of(
    "rules|instructions|guidelines|principles|constraints|requirements|policies|criteria|consider"
    "|règles|regeln|reglas|regras"
)
_SEQUENCE = _any_of(
    "steps|step by step|stages|phases|procedure|protocol|workflow|checklist|pipeline|escalation path"
    "|priorities|timeline|changelog|agenda|itinerary|how to|like so|format|structure|outline|fields|columns"
    "|étapes|schritte|pasos|passos|шаги"
)
# These may also be what a menu is about, as in "Classify the conversation as" and "Choose a plan".
_SEQUENCE_OR_SUBJECT = _any_of(
    "plan|process|history|conversation|transcript|dialog(?:ue)?|events|logs?|recipe|pages|chapters|sections"
    "|parts|previous|so far"
)
_IN_ORDER = _any_of(
    r"in (?:this |that |the |the following |the same )?(?:exact )?(?:order(?! to)|sequence|turn)"
    r"|(?:priority|preference) order|order of (?:priority|preference|importance)|precedence|chronological\w*"
    r"|(?:oldest|newest|latest|earliest|recent) (?:first|last|to \w+)|cheapest first|top to bottom"
    r"|consecutive|parts of (?:one|a|the same)"
    r"|first (?:\w+ )?(?:that|which|to) (?:match|appl|fit)\w*|first match\w*"
)
# It is the reply that is to be in order.
_ASKS_TO_ORDER = re.compile(
    r"\b(?:rank|sort|put|arrange|reorder)\b[^.:]*|\bin this order: \w.*", re.IGNORECASE
)
_FOLLOWS = re.compile(
    r"\W*(?:(?:first|second|next|last)(?:ly)?,|(?:then|finally|afterwards|after that|otherwise|step \d)\b)",
    re.IGNORECASE,
)
_INSTRUCTION = re.compile(
    r"\W*(?:always|never|do|don't|be|if|when|you|use|read|check|write|keep|make|ask|answer|reply|respond|return"
    r"|identify|think|look|find|give|explain|output|avoid|ensure|cite|summari[sz]e|decide|determine|extract"
    r"|consider|analy[sz]e|provide|include|only|prefer|verify|greet|confirm|call|list|follow|mention|quote"
    r"|parse|eliminate|evaluate|assess|examine|understand) ",
    re.IGNORECASE,
)
_NUMBER = re.compile(r"(?:p|sev|severity|level|tier|priority)?[\W_]*?(-?\d+(?:\.\d+)?)[\d\W]*(?:stars?)?")
_CODE = re.compile(r"([^\d]{0,12}?)(\d+)(?:\D.{0,24})?")  # as in "B2", "tier 3 support" and "under 18"
_SCALE = _any_of(
    r"scale|rate|rating|grades?|levels?|tiers?|ranks?|bands?|severity|urgency|priority|ascending"
    r"|descending|(?:in|de)creasing|(?:least|most|worst|best|\w+est) to (?:least|most|worst|best|\w+est)"
)
_SPEAKER = re.compile(r"\W*(\w[\w .]{0,24}?)\**[:\uff1a]")
_TIME = re.compile(r".{0,12}?(\d{4}-\d\d-\d\d(?:.\d\d:\d\d)?|\d\d:\d\d)")
_GOES_ON = re.compile(
    r"\W*(?:he|she|it|they|that|but|so|later|yes|no,|ok(?:ay)?|sure|hi|hello|thanks?|sorry)(?!\w)"
    r"|.*\b(?:(?-i:I)|me|my)\b",
    re.IGNORECASE,
)
_LINE_LENGTH = 200  # characters
# The words of each rung, from low to high.
_LADDERS = (
    (
        "terrible awful never none trivial lowest xs tiny debug",
        "low negative disagree poor bad dissatisfied unsatisfied unhappy unlikely rarely seldom small s "
        "minor easy mild beginner junior novice short cold weak info irrelevant incorrect cheap calm",
        "medium neutral neither fair average okay ok sometimes moderate normal m mid intermediate mixed "
        "warm warning warn partial partially annoyed",
        "high positive agree good satisfied happy likely often large l major hard difficult severe "
        "advanced senior long hot strong error relevant correct expensive angry",
        "excellent great outstanding always critical urgent blocker highest xl huge expert fatal furious",
    ),
    (
        "not",
        "slightly barely",
        "somewhat partly partially moderately",
        "mostly fairly quite largely",
        "very highly completely extremely fully entirely",
    ),
    ("i", "ii", "iii", "iv", "v"),
    ("bronze", "silver", "gold", "platinum", "diamond"),
    ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"),
    ("hour hourly", "day daily", "week weekly", "month monthly", "quarter quarterly", "year yearly"),
)
_RUNGS = [
    {word: rung - 2.0 for rung, words in enumerate(ladder) for word in words.split()} for ladder in _LADDERS
]
_DEGREES = {"very": 1.5, "strongly": 1.5, "extremely": 1.8, "highly": 1.5, "somewhat": 0.5, "slightly": 0.4}


def _last_sentence(lead: str) -> str:
    return re.split(r"(?<=[.!?])\s+(?=\w)", lead)[-1]


@lru_cache(maxsize=256)
def _is_named_a_sequence(lead: str, rules_too: bool) -> bool:
    sentence = _last_sentence(lead)
    noun = bool(_SEQUENCE.search(sentence) or (rules_too and _RULES.search(sentence)))
    noun = noun or bool(_SEQUENCE_OR_SUBJECT.search(sentence) and not _CHOOSE.search(sentence))
    return noun and bool(_INTRODUCES.search(sentence))


def is_sequence(lead: str, after: str = "", texts: Sequence[str] = (), *, rules_too: bool = True) -> bool:
    """`lead` is the line before the list, and `after` the line after it."""
    is_named_so = _is_named_a_sequence(lead, rules_too)
    return bool(is_named_so or is_ordered(lead, after) or any(map(_FOLLOWS.match, texts)))


def _speakers(texts: Sequence[str]) -> list[str]:
    """Empty unless each opens with a name, and there are several."""
    names = [found[1].lower() for found in takewhile(bool, map(_SPEAKER.match, texts)) if found]
    return names if len(names) == len(texts) and len(set(names)) > 1 else []


def take_turns(texts: Sequence[str]) -> bool:
    """Whether each opens with its speaker, and one of them speaks again after another."""
    speakers = _speakers(texts)
    return len(speakers) > len(set(speakers)) and all(a != b for a, b in pairwise(speakers))


def run_on(texts: Sequence[str], *, are_named: bool) -> bool:
    """Whether what look like documents are a dialogue, a log or a story. `are_named`: as documents."""
    times = [found[1] for found in takewhile(bool, map(_TIME.match, texts)) if found]
    is_timed, speakers = len(times) == len(texts) and sorted(times) in (times, times[::-1]), _speakers(texts)
    if is_timed or (speakers and (take_turns(texts) or not SPEAKERS.isdisjoint(speakers))):
        return True
    if are_named or any(len(text) > _LINE_LENGTH for text in texts):
        return False
    questions = sum(text.endswith("?") for text in texts)
    return bool(speakers) or any(map(_GOES_ON.match, texts)) or 0 < questions < len(texts)


def is_ordered(lead: str, after: str) -> bool:
    lines = filter(_IN_ORDER.search, (lead, after))
    return any(_IN_ORDER.search(_ASKS_TO_ORDER.sub("", line)) for line in lines)


def are_instructions(texts: Sequence[str]) -> bool:
    return 2 * sum(bool(_INSTRUCTION.match(text)) for text in texts) >= len(texts)


def asks_to_choose(lead: str, after: str = "") -> bool:
    return bool(_CHOICE.search(_last_sentence(lead)) or _POINTS_BACK.search(after))


def asks_to_rate(line: str) -> bool:
    return bool(_RATING.search(line)) and not line.endswith("?")


@lru_cache(maxsize=256)
def names_a_scale(lead: str) -> bool:
    """Of the line before a menu, or an enum's field. It holds whatever the items are called."""
    return bool(_SCALE.search(_last_sentence(lead))) and not lead.endswith("?")


def kind_named(name: str) -> str | None:
    """Of a list whose items have this tag, heading or field."""
    nouns = {"examples": EXAMPLE, "documents": DOCUMENT, "menu": OPTION}
    last = re.split("[ _-]|(?<=[a-z])(?=[A-Z])", name)[-1].lower()
    return next((kind for kind, known in nouns.items() if last in known.split("|")), None)


@lru_cache(maxsize=256)
def kind_led_to(lead: str) -> str | None:
    """Of the list that this line introduces: "examples" or "documents"."""
    sentence = _last_sentence(lead)
    if _LEADS_TO_EXAMPLES.search(sentence):
        return "examples"
    is_announced = _LEADS_TO_DOCUMENTS.search(sentence) and not _LEADS_TO_RULES.search(sentence)
    return "documents" if is_announced else None


def _rung(name: str, rungs: dict[str, float]) -> float | None:
    words = re.findall(r"[a-z]+", name)
    known = [rungs[word] for word in words if word in rungs]
    if not known or len(words) > 4:
        return None
    return known[0] * max((_DEGREES[word] for word in words if word in _DEGREES), default=1)


@lru_cache(maxsize=256)
def is_scale(names: tuple[str, ...]) -> bool:
    """Whether most of them are numbers, codes or degrees, and rise or fall."""
    plain = [name.casefold() for name in names]
    numbers = [float(found[1]) if (found := _NUMBER.fullmatch(name)) else None for name in plain]
    coded = [
        found for found in map(_CODE.fullmatch, plain) if found and not kind_named(found[1].strip(" _-"))
    ]
    counts = [int(found[2]) for found in coded]
    codes = [(found[1], int(found[2])) for found in coded if len(found[1]) == 1]
    ladders: list[Sequence[Any]] = [numbers, counts, codes]
    for levels in (*ladders, *([_rung(name, rungs) for name in plain] for rungs in _RUNGS)):
        known = [level for level in levels if level is not None]
        is_most = len(set(known)) > 1 and len(known) >= max(3, 0.6 * len(names))
        if is_most and sorted(known) in (known, known[::-1]):
            return True
    return False
