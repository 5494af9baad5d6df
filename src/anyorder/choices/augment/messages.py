"""A row as a chat to train on."""

from anyorder.choices.decisions import Decision, checked_rows, row_name
from anyorder.choices.readers.wording import Wording
from anyorder.errors import DataError
from anyorder.files.inputs import PathLike


def chat(row: Decision, wording: Wording) -> list[dict[str, str]]:
    if row.answer_id is None:
        raise DataError(f"{row_name(row)} has no answer to train on.", "label it, or leave it out.")
    worded, position = wording.for_scoring(row), row.criterion.option_ids.index(row.answer_id)
    reply = row.criterion.options[position].description if worded.by_text else worded.replies[position]
    if prefill := worded.request.prefill:
        reply = f'{prefill}{reply}"' if prefill.endswith('"') else f"{prefill} {reply}"
    turns = {"system": worded.request.system, "user": worded.request.user, "assistant": reply}
    return [{"role": role, "content": text} for role, text in turns.items() if text]


def to_messages(
    row: Decision, *, layout: str = "text_first", prompt: PathLike | None = None
) -> list[dict[str, str]]:
    """The chat that `evaluate` reads for this row, with the right label as the assistant's reply.

    Each message is `{"role": ..., "content": ...}`. The options stand in the row's own order, so reorder the
    row first. `layout` and `prompt` are as in `evaluate`. Where there are more options than letters, the
    reply is the right option's text. A row with no answer is a `DataError`.
    """
    [row] = checked_rows([row])
    return chat(row, Wording(layout, prompt))
