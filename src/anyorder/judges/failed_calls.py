"""What scripts write in place of a system's answer when its call has failed."""

import re

from anyorder.files.names import is_placeholder

_ALSO_ANSWERS = ("None", "nil", "undefined")  # to "What does it return?"
_TOKEN = re.compile(  # $ERROR$, [API_ERROR], <timeout>
    r"(?:(?:api|request|generation|model|llm|call|inference)[ _-]?)*"
    r"(?:error|failed|failure|timeout|timed[ _]out|no[ _](?:response|output))(?:[ _](?:output|response))?",
    re.IGNORECASE,
)
_REPORT = re.compile(  # Error: ..., openai.RateLimitError: ..., Request timed out.
    r"\W*(?:(?:(?:an|api|request|network|http|internal|server) )*[\w.]*(?:error|exception)"
    r"(?: occurred| code| calling \w+| generating \w+)?(?: \d{3})?(?: ?[:(\]\"]|\*\*| - | due to )"
    r"|failed to (?:obtain|get|generate)|(?:api |request |call )+(?:failed|timed out)"
    r"|rate limit (?:exceeded|reached))",
    re.IGNORECASE,
)
_OF_A_SERVICE = re.compile(
    r"rate.?limit|time.?out|timed out|quota|\bapi|connection|overloaded|unavailable|context.length|request"
    r"|server|traffic|content.filter|retries|generat|\b[45]\d\d\b",
    re.IGNORECASE,
)
_ABOUT_ERRORS = re.compile(r"error|exception|fail|status|raise|throw|time.?out", re.IGNORECASE)
_LONGEST_REPORT = 600  # characters


def is_failed_call(answer: str, question: str) -> bool:
    text = answer.strip()
    if is_placeholder(text):
        return not text or not (text in _ALSO_ANSWERS or text in question.replace(",", " ").split())
    if len(text) > _LONGEST_REPORT:
        return False
    word = text.strip("$[]<>()*_#!. ")
    if _TOKEN.fullmatch(word) and (text[0] in "$[<" or "_" in word):
        return True
    is_report = _TOKEN.fullmatch(word) or (_REPORT.match(text) and _OF_A_SERVICE.search(text))
    return bool(is_report) and not _ABOUT_ERRORS.search(question)
