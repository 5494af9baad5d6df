"""A record's options as a model should see them: without labels, and not listed again in the question."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from string import ascii_uppercase

from anyorder.choices.constraints.phrases import as_letter, find_mention
from anyorder.choices.datasets import inline, prefixes, shapes
from anyorder.choices.datasets.field_map import FieldMap
from anyorder.choices.datasets.inline import InlineList
from anyorder.choices.datasets.shapes import OptionList, Separator, are_positions
from anyorder.errors import DataError, brief
from anyorder.files.records import Record
from anyorder.orders import Order


def _from_text(key: str, found: InlineList) -> OptionList:
    return OptionList(
        found.texts,
        lambda order, texts: {key: found.written(texts)},
        found.labels,
        labels_stay=bool(found.labels),
        prefixes=found.prefixes,
    )


def in_question(record: Record, mapped: FieldMap) -> OptionList | None:
    for key in mapped.stems:
        if found := inline.options_in(record[key]):
            return replace(_from_text(key, found), stems={key: found.stem}, has_tail=bool(found.tail))
    return None


def _behind_letters(letters: OptionList, key: str, text: object) -> OptionList | None:
    """Where a row's options are only "A", "B", "C": the options that they stand for, listed in `text`."""
    if len(letters.texts[0]) > 4 or (letters.ids and not letters.labels_stay):
        return None
    labels = [as_letter(each) or "" for each in letters.texts]
    found = inline.options_in(text) if are_positions(labels) else None
    if not found or len(found.texts) != len(labels) or not found.stem:
        return None
    return replace(
        letters,
        texts=found.texts,
        write=lambda order, texts: letters.write(order, letters.texts) | {key: found.written(texts)},
        ids=letters.ids or labels,
        labels_stay=True,
        stems=letters.stems | {key: found.stem},
    )


def _without_copy(options: OptionList, key: str, text: object, *, is_question: bool) -> OptionList:
    """Takes a second list of the options out of `text`."""
    if not (copy := inline.repeat_of(options.texts, text)):
        return options
    is_same = inline.are_same(options.texts, copy.texts)
    if copy.may_be_data and not (is_same and is_question and not copy.tail):
        return options
    if not is_same:
        raise inline.two_lists(f"The field {key!r}", copy, options.texts)

    def write(order: Order, texts: Sequence[str]) -> Record:
        return options.write(order, texts) | {key: copy.written(texts)}

    return replace(options, write=write, stems=options.stems | {key: copy.stem})


def _check_references(options: OptionList) -> None:
    """Once read, "both F and G" means positions, which must be what the file meant by its own labels."""
    labels = [as_letter(name) for name in options.ids]
    if not labels or not all(labels) or are_positions(labels):
        return
    for text in options.texts:
        mention = find_mention(text)
        if mention and mention.first != "1" and all(ascii_uppercase[p] in labels for p in mention.positions):
            raise DataError(
                f"The option {brief(text)} names the labels {brief(labels)}, but a model sees A, B, C.",
                "label the options so, or spell out the ones that it means.",
            )


def read_options(
    record: Record, mapped: FieldMap, separator: Separator, file_has_labels: Callable[[], bool]
) -> OptionList:
    if mapped.layout == "inline":
        if not (options := in_question(record, mapped)):
            raise DataError("The question lists no options.", "write them as (A), (B), a line each.")
        return options
    options = shapes.read(record, mapped, separator)
    if not options.ids and (cell := inline.split_at_labels(mapped.value("options", record), options.texts)):
        options = _from_text(mapped.by_role["options"], cell)
    elif mapped.layout != "apart" and not mapped.value("option_ids", record):
        options = prefixes.stripped(options, mapped.value("answer", record), file_has_labels)
    is_ours = "answer_id" in record and "group_id" in record  # must read back as it was written
    for rank, key in enumerate(mapped.stems if options.texts and not is_ours else ()):
        lettered = _behind_letters(options, key, record[key])
        options = lettered or _without_copy(options, key, record[key], is_question=not rank)
    if "answer_id" not in record and "meta_option_order" not in record:
        _check_references(options)
    return options
