"""An Inspect AI task from a file of questions with their answers.

Its arguments are those of `load_decisions`: -T fields="{state: Message, answer: Team}"
"""

from inspect_ai import Task, task
from inspect_ai.dataset import Sample
from inspect_ai.scorer import choice
from inspect_ai.solver import multiple_choice

import anyorder as ao


def to_sample(row):
    if row.answer_id is None:
        raise ValueError(f"Row {row.id!r} has no answer to score against.")
    options = row.criterion.options
    target = chr(ord("A") + row.criterion.option_ids.index(row.answer_id))
    question = f"{row.state}\n\n{row.criterion.question}".strip()
    return Sample(question, choices=[option.description for option in options], target=target, id=row.id)


@task
def questions(file, fields=None, labels=None, question=None, answers=None):
    rows = ao.load_decisions(file, fields=fields, labels=labels, question=question, answers=answers)
    return Task([to_sample(row) for row in rows], solver=multiple_choice(), scorer=choice())
