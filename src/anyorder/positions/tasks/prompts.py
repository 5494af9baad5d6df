"""From an example and its units to a prompt: ours or the user's, plain or with a remedy."""

from collections.abc import Sequence

from anyorder.errors import DataError
from anyorder.files.inputs import PathLike
from anyorder.models.request import Request
from anyorder.models.templates import check_placeholders, fields_in, fill, read_template, undoubled
from anyorder.positions.examples import Example

# A placeholder's names in LangChain's, LlamaIndex's and Haystack's prompts.
_PLACEHOLDERS = {
    **dict.fromkeys(("context", "contexts", "context_str", "documents", "passages"), "context"),
    **dict.fromkeys(("question", "query", "query_str", "input"), "question"),
}


def load_template(prompt: PathLike, encoding: str | None) -> str:
    """From the template's own text, or from the path of a file that holds it."""
    text, name = read_template(prompt, encoding)
    fix = "write {context} once, where the passages go, and {question}"
    check_placeholders(text, name, _PLACEHOLDERS, fix)
    roles = [_PLACEHOLDERS[each] for each in fields_in(text).elements()]
    if roles.count("context") != 1:
        raise DataError(f"{name} has {{context}} {roles.count('context')} times.", f"{fix}.")
    if "question" not in roles:
        raise DataError(f"{name} has no {{question}}.", f"{fix}.")
    return undoubled(text)


def prompt_for(
    example: Example, units: Sequence[str], template: str | None = None, *, question_first: bool = False
) -> Request:
    values = {"context": example.separator.join(units), "question": example.question}
    if template is None:
        top = f"{example.instruction}\n{example.question}" if question_first else example.instruction
        return Request.of(f"{top}\n\n{values['context']}\n\n{example.question}".strip())
    text = fill(template, lambda name: values[_PLACEHOLDERS[name]])
    return Request.of((f"{example.question}\n\n{text}" if question_first else text).strip())
