"""What scripts write in place of an answer when a call has failed."""

import re

from anyorder.files.names import is_placeholder

_ALSO_ANSWERS = ("None", "nil", "undefined")  # to "What does it return?"
_TOKEN = re.compile(  # $ERROR$, [API_ERROR], <timeout>
    r"(?:(?:api|request|generation|model|llm|call|inference)[ _-]?)*"
    r"(?:error|failed|failure|timeout|timed[ _]out|no[ _](?:response|output))(?:[ _](?:output|response))?",
    re.IGNORECASE,
)
# Error: ..., openai.RateLimitError: ..., Request timed out. "Error" alone may be a label.
_REPORT = re.compile(
    r"\W*+(?:(?:(?:an?|api|request|network|http|internal|client|server|unexpected|[45]\d\d) )*"
    r"(?:(?-i:[\w.]+(?:Error|Exception))|error|exception)(?: code| \d{3})?"
    r"(?:\s*[:(\]]| - | occurred| while| calling| generating| due to)"
    r"|(?:fehler|erreur|errore|erro|ошибка|错误) ?[:\uff1a]|traceback \(most recent"
    r"|(?:\w+ )?(?:request|call)\b.{0,80}? failed:)\W*\w"
    r"|\W*+(?:error\$|rate limit (?:exceeded|reached)|request timed out)"
    r"|(?:\d{3} )?(?:internal server error|service unavailable|bad gateway|too many requests)\W*$",
    re.IGNORECASE,
)
_MAY_REPORT = re.compile(  # if it also speaks of a service
    r'\W*(?:error(?:":|\*\*)|failed to (?:obtain|get|generate)|(?:api |request |call )+(?:failed|timed out))',
    re.IGNORECASE,
)
_OF_A_SERVICE = re.compile(
    r"rate.?limit|time.?out|timed out|quota|\bapi|connection|overloaded|unavailable|context.length|request"
    r"|server|gateway|traffic|content.filter|retries|generat|\b[45]\d\d\b",
    re.IGNORECASE,
)
_ABOUT_ERRORS = re.compile(r"error|exception|fail|status|raise|throw|time.?out", re.IGNORECASE)
_LONGEST_REPORT = 600  # characters


def reports_error(text: str) -> bool:
    """Whether it opens as the message of an exception or of a service does."""
    return bool(_REPORT.match(text))


def is_failed_call(answer: str, question: str) -> bool:
    """For a system's answer, which may rightly quote an error: only a service's is a failure."""
    text = answer.strip()
    if is_placeholder(text):
        return not text or not (text in _ALSO_ANSWERS or text in question.replace(",", " ").split())
    if len(text) > _LONGEST_REPORT:
        return False
    word = text.strip("$[]<>()*_#!. ")
    if _TOKEN.fullmatch(word) and (text[0] in "$[<" or "_" in word):
        return True
    opens_so = reports_error(text) or _MAY_REPORT.match(text)
    is_report = _TOKEN.fullmatch(word) or (opens_so and _OF_A_SERVICE.search(text))
    return bool(is_report) and not _ABOUT_ERRORS.search(question)
