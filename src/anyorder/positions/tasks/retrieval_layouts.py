"""One row of retrieval data, in the usual layouts, as a question, its answers and its passages."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from anyorder.errors import DataError, brief
from anyorder.files.cell_lists import literal
from anyorder.files.fields import by_snake_case, field_option, is_empty, paths_in, snake_case
from anyorder.files.names import is_placeholder, name_key
from anyorder.files.records import Header, Record
from anyorder.files.schema import Schema
from anyorder.files.split_prompts import prompt_parts

PAIRS = "ordered_kv_records"  # the field of a key-value row
# Beside one of these, as in RAGAS, `answer` is what a model said.
_REFERENCES = ("reference", "ground_truth", "ground_truths", "reference_answer", "expected_output")
# For each role, its usual names. The first that a row has counts.
_NAMES = {
    "question": ("question", "user_input", "query", "input", "instruction"),
    "answer": ("answers", *_REFERENCES, "golden_answers", "answer"),
    "passages": (
        *("ctxs", "retrieved_contexts", "contexts", "retrieval_context", "passages", "documents", "docs"),
        *("paragraphs", "context", "hard_negative_ctxs", "negative_ctxs"),
    ),
    "gold": (
        *("reference_contexts", "ground_truth_contexts", "positive_ctxs", "supporting_facts"),
        *("gold_passages", "gold"),
    ),
}
_TEXT_KEYS = ("text", "page_content", "content", "contents", "passage_text", "paragraph_text", "sentences")
_GOLD_KEYS = ("isgold", "is_gold", "is_selected", "is_supporting", "relevant")
# Beside a question, these hold a gold passage, or what the retriever was asked.
_NOT_ASKED = (*_NAMES["passages"], "passage", "document", "query")
_MARKS = ("0", "1", "false", "true")
_UNQUOTED_LIST = re.compile(r"\[(?:[\d\s,]|true|false)*\]", re.IGNORECASE)  # of indices or marks, in a cell
_ID_KEYS = ("id", "doc_id", "passage_id")
_RAGAS_IDS = ("retrieved_context_ids", "reference_context_ids")
_SHORTEST_EXCERPT = 30  # characters; a shorter text could be inside another passage by chance
_LONGEST_TITLE = 10  # words


@dataclass(frozen=True)
class Passage:
    text: str
    title: str = ""
    id: str = ""
    gold: bool | None = None  # None where the row does not say
    retrieved: bool = True


@dataclass(frozen=True)
class RetrievalRow:
    question: str
    answers: Sequence[str]
    passages: Sequence[Passage]  # best first
    short_answers: bool  # the layout's answers are spans, however long

    @property
    def has_gold(self) -> bool:
        return any(passage.gold for passage in self.passages)


class RetrievalSchema(Schema):
    roles = _NAMES
    main = ("question",)

    def header(self, names: list[str], below: Iterable[list[str]]) -> Header | None:
        return Header(tuple(names)) if PAIRS in names else super().header(names, below)


def _names(record: Record, schema: Schema) -> dict[str, str]:
    """For each role that the row has a value for, the field that holds it."""
    filled = [name for name, value in record.items() if not is_empty(value)]
    names = {role: found[0] for role in _NAMES if (found := schema.keys_for(role, filled))}
    references = [] if "answer" in schema.fields else schema.keys_for("answer", record, _REFERENCES)
    if references and snake_case(names.get("answer", "")) == "answer":
        raise DataError(
            f"its {references[0]!r} is empty, and beside that field 'answer' is what a model said.",
            f"fill it in, or name the field of the right answer with {field_option(answer='NAME')}.",
        )
    ideal = schema.keys_for("gold", filled, ["context"])  # in DeepEval's rows
    if ideal and names.get("passages") == "retrieval_context":
        names.setdefault("gold", ideal[0])
    return names


def _listed(value: Any) -> list[Any]:
    """From a list, a list in a table's cell, lists side by side as Arrow has them, or one item."""
    if isinstance(value, str) and value.lstrip().startswith(("['", '["', "[{", "[]", "{'", '{"')):
        if (parsed := literal(value)) is None:  # a spreadsheet cuts a long cell
            raise DataError(f"the list {brief(value)} does not end where its cell does.", "write it as JSON.")
        value = parsed
    if isinstance(value, dict) and value and all(isinstance(column, list) for column in value.values()):
        if len(set(map(len, value.values()))) > 1:
            raise DataError(
                f"the lists in {brief(value)} differ in length.", "give one item for each passage."
            )
        return [dict(zip(value, items, strict=True)) for items in zip(*value.values(), strict=True)]
    return list(value) if isinstance(value, list | tuple) else [value]


def _answers(value: Any, name: str) -> list[str]:
    items = [item.get("text") if isinstance(item, dict) else item for item in _listed(value)]
    if not items or not all(type(item) in (str, int, float) and str(item).strip() for item in items):
        raise DataError(
            f"its {name!r} is {brief(value)}.", "give the right answer as text, or a list of them."
        )
    # A column of years with one gap comes as floats.
    texts = [str(int(item) if type(item) is float and item.is_integer() else item) for item in items]
    return list(dict.fromkeys([text for text in texts if not is_placeholder(text)] or texts))


def _is_true(flag: Any) -> bool:
    """Relevance may be a grade."""
    return bool(re.fullmatch(r"true|t|yes|y|x|[1-9]\d*(\.\d+)?", str(flag).strip().lower()))


def _passage(item: Any, name: str) -> Passage:
    if isinstance(item, list) and len(item) == 2 and isinstance(item[1], list):  # HotpotQA
        item = {"title": item[0], "sentences": item[1]}
    given = item if isinstance(item, dict) else {"text": item}
    fields = {plain: given[key] for plain, key in by_snake_case(map(str, given)).items() if key in given}
    text = next((fields[key] for key in _TEXT_KEYS if key in fields), None)
    if isinstance(text, list) and all(isinstance(sentence, str) for sentence in text):
        text = " ".join(sentence.strip() for sentence in text)
    if not isinstance(text, str) or not text.strip():
        raise DataError(
            f"the passage {brief(item)} in {name!r} has no text.",
            'give each passage as a text, or as an object with a "text".',
        )
    flags = [_is_true(fields[key]) for key in _GOLD_KEYS if fields.get(key) is not None]
    ids = [str(fields[key]) for key in _ID_KEYS if fields.get(key) is not None]
    return Passage(text, str(fields.get("title") or ""), ids[0] if ids else "", any(flags) if flags else None)


def _is_same(one: str, other: str) -> bool:
    """A reference context is often an excerpt of the retrieved chunk, or the other way round."""
    short, long = sorted((name_key(one), name_key(other)), key=len)
    return short == long or (len(short) >= _SHORTEST_EXCERPT and short in long)


def _gold_indices(item: Any, passages: Sequence[Passage], name: str) -> list[int]:
    """The passages that an item names: by id, title, index from 0 or text."""
    if isinstance(item, list) and len(item) == 2 and isinstance(item[1], int):  # HotpotQA
        item = {"title": item[0]}
    if isinstance(item, dict) and "title" in item and not any(key in item for key in _TEXT_KEYS):
        return [
            k for k, passage in enumerate(passages) if name_key(passage.title) == name_key(str(item["title"]))
        ]
    for spell in (str, name_key):  # ids may differ in nothing but their case
        names = [(spell(passage.id), spell(passage.title)) for passage in passages]
        if named := [index for index, own in enumerate(names) if spell(str(item)) in own]:
            return named
    if number := re.fullmatch(r"(-?\d+)(\.0+)?", str(item)):  # a column with one gap comes as floats
        if not 0 <= int(number[1]) < len(passages):
            raise DataError(
                f"its {name!r} names passage {item}, and it has {len(passages)}.", "count passages from 0."
            )
        return [int(number[1])]
    text = _passage(item, name).text
    return [index for index, passage in enumerate(passages) if _is_same(text, passage.text)]


def _are_marks(items: Sequence[Any], passages: Sequence[Passage]) -> bool:
    """A 0 or 1 for each passage. That includes [0, 1] of two: as indices, it would leave no distractor."""
    return len(items) == len(passages) > 1 and all(str(item).lower() in _MARKS for item in items)


def _is_in_full(item: Any, passages: Sequence[Passage]) -> bool:
    """Whether a gold item is a passage's text, and not its id or its title."""
    if not isinstance(item, str):
        return isinstance(item, dict) and any(key in item for key in _TEXT_KEYS)
    words = item.split()
    is_an_id = len(words) == 1 and (item.isascii() or any(each.id for each in passages))
    is_short = len(item) < _SHORTEST_EXCERPT or 1 < len(words) <= _LONGEST_TITLE
    is_a_title = is_short and not item.rstrip().endswith(".") and any(each.title for each in passages)
    return not (is_an_id or is_a_title)


def _with_gold(passages: Sequence[Passage], value: Any, name: str) -> list[Passage]:
    """A gold passage that is given in full and is not in the list was missed by the retriever."""
    is_unquoted_list = isinstance(value, str) and _UNQUOTED_LIST.fullmatch(value.strip())
    items = (literal(value) if is_unquoted_list else None) or _listed(value)
    if _are_marks(items, passages):
        return [replace(passage, gold=_is_true(mark)) for passage, mark in zip(passages, items, strict=True)]
    gold: set[int] = set()
    missed = []
    for item in items:
        indices = _gold_indices(item, passages, name)
        gold.update(indices)
        if not indices and _is_in_full(item, passages):
            missed.append(replace(_passage(item, name), gold=True, retrieved=False))
    return [*(replace(passage, gold=index in gold) for index, passage in enumerate(passages)), *missed]


def parse(record: Record, schema: Schema) -> RetrievalRow:
    names = _names(record, schema)
    for role in ("question", "answer", "passages"):
        if role not in names and (role != "passages" or "gold" not in names):
            raise DataError(
                f"it has no {role} among the fields {brief(list(paths_in(record)), 300)}.",
                f"fill it in, or name its field with {field_option(**{role: 'NAME'})}.",
            )
    question = record[names["question"]]
    if not isinstance(question, str):
        raise DataError(f"its {names['question']!r} is {brief(question)}.", "give the question as text.")
    question = "\n".join(prompt_parts(record, names["question"], [*names.values(), *_NOT_ASKED]).values())
    listed = _listed(record[names["passages"]]) if "passages" in names else []
    passages = [_passage(item, names["passages"]) for item in listed]
    if "gold" not in names and all(not is_empty(record.get(key)) for key in _RAGAS_IDS):
        retrieved, gold = (list(map(str, _listed(record[key]))) for key in _RAGAS_IDS)
        if len(retrieved) != len(passages):
            raise DataError(
                f"it has {len(retrieved)} ids for {len(passages)} passages.", "give one for each."
            )
        passages = [replace(each, gold=id in gold) for each, id in zip(passages, retrieved, strict=True)]
    if "gold" in names:
        passages = _with_gold(passages, record[names["gold"]], names["gold"])
    answers = _answers(record[names["answer"]], names["answer"])
    return RetrievalRow(question, answers, passages, short_answers=names.get("passages") == "ctxs")
