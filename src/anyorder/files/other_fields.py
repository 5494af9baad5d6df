"""Fields that have no role: what a name says of each, and which hold a text that a model may need."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any, Literal

from anyorder.files.fields import snake_case
from anyorder.files.names import is_placeholder
from anyorder.files.records import Record

Kind = Literal[
    "aside", "instruction", "heading", "passage", "sequel", "reply", "unsure", "citation", "unknown"
]

PASSAGE_WORDS = (
    "passage|context|ctx|document|docs|article|paragraph|chunk|excerpt|evidence|story|scenario|premise"
    "|background|knowledge|transcript|dialog|dialogue|vignette|stimulus|situation|preamble"
    "|kontext|contexto|contexte|contesto|hintergrund|контекст|背景|上下文"
)
_REPLY = "response|reply|replies|output|completion|generation|pred|prediction"
_ASIDE = (  # what is said of the answer, or of the row itself
    "explanation|explain|exp|rationale|reason|reasoning|why|justification|analysis|cot|thinking|thought"
    "|solution|answer|chosen|rejected|resolution|root_cause|feedback|critique|comment|note|remark"
    "|judge?ment|annotation|evaluation|preference|rating|score|meta|metadata|status|category|topic|objective"
    "|citation|licen[cs]e|canary|url|link|path|tag|keyword|author|agent|address|signature|name|model"
)
# A field's name, in snake case, has the first of these kinds that fits it.
_KINDS: tuple[tuple[Kind, str], ...] = (
    ("aside", r"(?:is|has|uses?|with|n|num|meta|judge|annotator)_.*"),
    ("instruction", r"(?:task_|system_)?(?:instruction|direction|prompt)s?|query|stem"),
    ("heading", r"(?:email_|mail_|ticket_|message_)?(?:subject(?:_line)?|title|headline)"),
    ("heading", "betreff|asunto|assunto|objet|oggetto|onderwerp|temat|тема|件名|主题"),
    ("passage", rf"(?:.*_)?(?:{PASSAGE_WORDS}|conversation)s?(?:_?\d+|_text|_info|_information)?"),
    ("sequel", r"(?:.*_)?(?:hint|hypothesis|body)s?|claim|facts|content|details"),
    ("sequel", r"(?:question|text|sentence)_?\d"),
    ("reply", rf"(?:model_|llm_|assistant_|bot_)?(?:{_REPLY})s?"),
    ("citation", "references?"),
    ("unknown", "comment|note|(?:clinical|patient|case)_notes?"),  # these can be the text itself
    ("aside", rf"(?:.*_)?(?:{_ASIDE}|{_REPLY})s?(?:_?\d+|_[a-z]|_text|_content)?"),
    ("aside", rf"(?:answer|chosen|rejected|preference|model|agent|internal|resolution|{_REPLY})_.*"),
    ("unsure", "(?:source_)?(?:code|table|schema|case|caption|abstract|reading|setup|system|text)s?"),
)
_NEEDED = ("passage", "sequel", "reply")  # however short
_OF_A_MESSAGE = ("role", "from", "type")
_ID = re.compile(r"[\w./:#-]*\d[\w./:#-]*|https?://\S+|true|false", re.ASCII | re.IGNORECASE)
_SENTENCE = re.compile(r"\S \S+ (?:[^\W\dA-Z]\w{2,}\.|\S+[?!])$|[\u3002\uff01\uff1f]$")  # no date ends so
_LONG = 80  # in bytes of UTF-8, which makes about the same length in any script
_SHORTEST_COPY = 12  # characters; a shorter text could be inside another by chance


@lru_cache(maxsize=1024)
def kind_of(path: str) -> Kind:
    """What is inside an aside is one too, unless it is a passage."""
    outer, _, name = path.rpartition(".")
    name = snake_case(name)
    kind: Kind = next((kind for kind, names in _KINDS if re.fullmatch(names, name)), "unknown")
    in_an_aside = outer and kind != "passage" and kind_of(outer) in ("aside", "reply")
    return "aside" if in_an_aside or ".meta_" in f".{path}" else kind


def says_nothing(text: str) -> bool:
    """A placeholder, or the id that a field such as `document` or `story` may hold in place of a text."""
    return is_placeholder(text) or (len(text) < 4 * _LONG and bool(_ID.fullmatch(text.strip())))


def texts_in(path: str, value: Any) -> Iterator[tuple[str, str]]:
    """Each with the path that would name it. Lists differ in length, so no path enters one."""
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from () if key in _OF_A_MESSAGE else texts_in(f"{path}.{key}", inner)
    elif isinstance(value, list):
        yield from ((path, text) for each in value for _, text in texts_in(path, each))
    elif isinstance(value, str) and not is_placeholder(value):
        yield path, value.strip()


def _is_long(text: str) -> bool:
    """Not a link or a hash."""
    return len(text[:_LONG].encode(errors="replace")) >= _LONG and (" " in text or not text.isascii())


def _may_be_needed(kind: Kind, texts: Sequence[str]) -> bool:
    text = " ".join(texts)
    if kind in _NEEDED or (kind == "unsure" and len(text.split(maxsplit=1)) > 1):
        return bool(text)
    return _is_long(text) or (kind not in ("citation", "instruction") and bool(_SENTENCE.search(text)))


def _is_needed(kind: Kind, texts: Sequence[str], shown: Sequence[str]) -> bool:
    texts = [text for text in texts if all(text not in each for each in shown)]
    text = " ".join(texts)
    copied = sorted({each for each in shown if len(each) > 1 and each in text}, key=len, reverse=True)
    is_a_copy = kind not in _NEEDED and any(len(each) >= _SHORTEST_COPY for each in copied)
    if not is_a_copy and not _is_long(text):
        return _may_be_needed(kind, texts)
    for each in copied:  # a copy of the prompt adds little to it
        text = text.replace(each, "")
    return kind in _NEEDED or _is_long(text)


def needed_paths(
    record: Record, keys: Iterable[str], shown: Iterable[str], kind: Callable[[str], Kind]
) -> list[str]:
    """Of the texts under `keys`, those that are not `shown` and may be a part of the task."""
    by_path: dict[str, list[str]] = {}
    for key in keys:
        for path, text in texts_in(key, record[key]):
            if kind(path) != "aside" and not says_nothing(text):
                by_path.setdefault(path, []).append(text)
    # Most rows have only such words as "English", and then nothing need be compared.
    by_path = {path: texts for path, texts in by_path.items() if _may_be_needed(kind(path), texts)}
    whole = list(shown) if by_path else []
    return [path for path, texts in by_path.items() if _is_needed(kind(path), texts, whole)]
