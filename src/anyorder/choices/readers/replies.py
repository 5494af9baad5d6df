"""The one reader of written answers and verdicts. A reply that is in doubt picks no option.

The last statement of an answer decides, unless it cannot be read or is taken back. It overrules one for
another option only where it is plainly the conclusion.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from anyorder.choices.readers.option_names import DECORATION, OptionNames
from anyorder.choices.readers.second_thoughts import PRAISE, concludes, corrects, disowns, takes_back

_MOST_TRIED = 20  # of each form. A model that loops can write thousands, and each takes a pass.
_ENCLOSED = re.compile(
    r"\\boxed\{(?P<boxed>[^\n}]{0,200})\}+|<answer>(?P<tagged>[^<]*)</answer>"
    r"|\[(?P<graded>[A-Z] ?(?:>>?|<<?|=) ?[A-Z])\]"
    r"|(?:\\?[\[\uff3b\u3010] ?){2,4}\s*(?P<bracketed>[^\n\[\]\uff3d\u3011]{0,200})"
    r"(?:\s*[\]\uff3d\u3011\\]+)?",  # double brackets, also escaped, full-width or left open
    re.IGNORECASE,
)
_CODE = re.compile(  # df[["a"]], a matrix, a shell's test
    r"""(?<=[A-Za-z0-9_)\]])\[\[["'0-9]|\[\[[^\[\]]{0,200}\],\s*\[|\[\[\d+, \d"""
    r"""|\[\[ (?:-[a-z] |"?\$\w)"""
)
# "ANSWER:", "**Final verdict:**" and JSON's "answer": are followed by the answer.
_MARKER = re.compile(
    r"(?P<line>^[^\w\n]*(?:(?:my|the)[ \t]+)?(?:(?:final|correct|corrected|revised)[ _])?)?"
    r"(?<![a-z])(?:answer|verdict|(?<=final )(?:choice|decision))[*_\"' \t]*[:=\uff1a]",
    re.IGNORECASE | re.MULTILINE,
)
_CHOSEN_ONE = r"the|my|our|so|final|correct|right|best|better|closest|choice|most \w+"  # not "the longer"
_ASIDE = r"to|for|here|among|in|then|therefore|based|given|closest|(?:that|which) (?:best|most)"
_PHRASE = re.compile(
    rf"(?:(?:^[^\w\n]{{0,8}}|\b(?:{_CHOSEN_ONE})[*_ \t]+)(?:answer|verdict)"
    r"|\b(?:best|correct|right)[ \t]+(?:option|choice|guess|fit)|\bmy[ \t]+choice)\b"
    rf"(?:\W+(?:{_ASIDE})\b[^\n.]{{0,60}}?)?"
    r"[*_, \t]+(?:is|(?:would|must|should|appears to|seems to) be)\b:?"
    r"|\bI(?: would|'d| will|'ll)? (?:choose|pick|select|go with)\b:?",
    re.IGNORECASE | re.MULTILINE,
)
# What comes just before an answer that the model rejects, or only considers.
_REJECTED = re.compile(
    r"(?:(?<!is )\b(?:wrong|incorrect)"
    r"|\b(?:not|not the|not my|worst|tempting|least|least likely|than|instead of)"
    r"|\b(?:considered|first thought|at first|(?:slip|mistake|wrong|tempting) to \w+)"
    r"|(?:\b(?:if|whether|unless|suppose|assume|(?:might|may|could) (?:say|think|argue))"
    r"|(?:\bnot|n['\u2019]t|\bnever|\bcannot) (?:think|believe|mean|sure|say|be|pick|choose))"
    r"(?: that)?(?: the)?(?: correct| right)?)[*_\" \t]*\Z",
    re.IGNORECASE,
)
_CONDITION = re.compile(r"""[*_`"') \t]*(?:only )?if\b""")
_SUPPOSING = re.compile(r"\b(?:If|Had|Were) (?!I\b)[^.!?\n]*\Z")
_UNDECIDED = re.compile(r"[\W_]*(?:none|neither|either)\b", re.IGNORECASE)
# A label with more words straight after it may be an article, or the start of "C is incorrect".
_REASON = "because|since|as|which|given|based|according|in|for|here|overall|it|they|there|over|rather|instead"
_GOES_ON = re.compile(rf"[*_`\"']*[ \t]+(?!(?:{_REASON})\b|{PRAISE})\w", re.IGNORECASE)
_OPENS_WITH_A_WORD = re.compile(r"\W*(?:[aAI]|[Nn]o) ")
_FINAL = re.compile("final|verdict", re.IGNORECASE)
_HEADING = re.compile(r":\W*$|^\W*(?:assistant|answer|response|output)\b", re.IGNORECASE)


@dataclass(frozen=True)
class _Statement:
    start: int
    position: int | None  # None where it cannot be read
    after: str  # all that follows the option
    form: re.Match[str]
    firm: bool = True  # if not, it is no vote, and can only cast doubt on another option

    @property
    def before(self) -> str:
        return self.form.string[max(0, self.form.start() - 80) : self.form.start()]

    @property
    def passed_over(self) -> bool:
        return bool(_REJECTED.search(self.before) or _CONDITION.match(self.after))

    def overrules(self, earlier: "_Statement") -> bool:
        if disowns(self.before) or (_SUPPOSING.search(self.before) and "would be" in self.form[0]):
            return False
        if self.form.re is _ENCLOSED:
            return concludes(self.before, self.after)
        if self.form.re is _MARKER or earlier.form.re is _PHRASE or earlier.passed_over:
            return True
        # A phrase after a marker may be part of the explanation.
        return bool(_FINAL.search(self.form[0])) or corrects(self.form.string[earlier.start : self.start])


def _last(pattern: re.Pattern[str], reply: str) -> list[re.Match[str]]:
    return list(pattern.finditer(reply))[-_MOST_TRIED:]


def _lines(text: str) -> list[str]:
    """Those that hold more than decoration."""
    return [line for line in text.splitlines() if line.strip(DECORATION)]


def pattern_matches(reply: str, pattern: re.Pattern[str]) -> list[str]:
    """Of each match of a user's pattern: its group, or else all of it."""
    return [next(filter(None, match.groups()), match[0]) for match in pattern.finditer(reply)]


class ReplyParser(OptionNames):
    def by_pattern(self, reply: str, pattern: re.Pattern[str]) -> int | None:
        """The last match counts. It is a label in either case."""
        matches = pattern_matches(reply, pattern)
        return self.exactly(matches[-1]) if matches else None

    def by_rule(self, reply: str) -> int | None:
        statements = self._statements(reply)
        meant = [each for each in statements if not each.passed_over]
        if not (firm := [each for each in meant if each.firm]):
            position = self._bare(reply)
            return position if all(each.position == position for each in meant) else None
        last = firm[-1]
        if last.position is None or takes_back(last.after, last.position, self):
            return None
        rivals = [each for each in statements if each.position not in (last.position, None)]
        if any(each.start > last.start and not each.passed_over for each in rivals):
            return None
        earlier = [each for each in rivals if each.start < last.start and each.firm]
        since = [each for each in firm if earlier and each.start > earlier[-1].start]
        if since and not any(
            each.position == last.position and each.overrules(earlier[-1]) for each in since
        ):
            return None
        return last.position

    def stated(self, reply: str) -> set[int]:
        """Every option that the reply states as an answer, if only to reject it."""
        return {each.position for each in self._statements(reply) if each.firm and each.position is not None}

    def is_firm(self, form: str, value: str) -> bool:
        """Whether `value`, in a form such as "Answer:", is surely meant as one of the options."""
        return True

    def _statements(self, reply: str) -> list[_Statement]:
        return sorted([*self._introduced(reply), *self._enclosed(reply)], key=lambda each: each.start)

    def _enclosed(self, reply: str) -> Iterator[_Statement]:
        for form in _last(_ENCLOSED, reply):
            if _CODE.match(reply, form.start()):
                continue
            value, after = form[form.lastgroup or 0], reply[form.end() :]
            position, rest = self.opening(value) or (None, "")
            if _GOES_ON.match(rest):
                position = None
            yield _Statement(form.start(), position, rest + after, form, self.is_firm(form[0], value))

    def _introduced(self, reply: str) -> Iterator[_Statement]:
        for form in _last(_MARKER, reply) + _last(_PHRASE, reply):
            text = reply[form.end() :]
            if (value := self._first_line(text)) is None:
                continue
            position, rest = self.opening(value) or (None, value)
            after, firm = rest + text.partition(value)[2], self.is_firm(form[0], value)
            if position is not None and not _GOES_ON.match(rest):
                yield _Statement(form.end(), position, after, form, firm)
            elif self._fails_to_answer(form, value):
                yield _Statement(form.end(), None, after, form, firm)

    def _fails_to_answer(self, form: re.Match[str], value: str) -> bool:
        """Whether `value`, which names no one option, is meant as an answer, and is not just prose."""
        if form.lastgroup == "line" or _UNDECIDED.match(value):
            return True
        labelled = self.label_at_start(value)
        return bool(labelled and (self.names_another(labelled[1]) or not _OPENS_WITH_A_WORD.match(value)))

    def _first_line(self, text: str) -> str | None:
        """Of the text after a marker. None if a list begins there, as after "Let me check each answer:"."""
        first, *others = _lines(text) or [" "]
        if text.startswith(first) or self.label(first) is not None:
            return first
        opening, *later = [(self.label_at_start(line) or (None, ""))[0] for line in (first, *others)]
        return None if opening == 0 and 1 in later else first

    def _bare(self, reply: str) -> int | None:
        """The first or last line is just an option, and no other line is another option."""
        lines = _lines(reply)
        named = [self.whole_line(line) for line in lines]
        if len(options := {each for each in named if each is not None}) != 1:
            return None
        [position] = options
        if named[-1] == position:
            return position
        opens = named[0] == position and not _HEADING.search(lines[0])
        return position if opens and not takes_back(reply.partition(lines[0])[2], position, self) else None
