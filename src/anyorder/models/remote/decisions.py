"""OpenAI's Decisions route. Its own SDK checks no reply, so each answer is checked here."""

from collections.abc import Sequence
from typing import Any

from anyorder.models.remote.questions import QuestionModel, checked, no_answer
from anyorder.models.reply import Reply, make_reply
from anyorder.models.request import Question

_INSTRUCTIONS = "Which option fits best?"  # it requires some
_ROUNDING = 0.005  # of each probability, to two decimals


def _written(question: Question, name: str) -> dict[str, Any]:
    instructions = question.body.get("instructions") or _INSTRUCTIONS
    choices = [{"value": value} for value in question.options]
    return {"type": "choice", "name": name, "instructions": instructions, "choices": choices}


def _answer(given: Any, question: Question) -> Reply:
    if given["type"] == "refusal":
        return make_reply("", finish_reason="refusal")
    names, listed = question.options, given.get("probabilities") or ()
    by_name = {each["value"]: each["probability"] for each in listed if isinstance(each["value"], str)}
    reply = checked(by_name, question)
    is_whole = len(listed) == len(names) and abs(sum(reply.probabilities) - 1) <= _ROUNDING * (len(names) + 1)
    is_offered = given["type"] == "choice" and given.get("choice") in names
    return reply if is_whole and is_offered else no_answer(given, question)


class Decisions(QuestionModel):
    route = "/decisions"
    most_bytes = 400_000  # OpenAI states no limit. A request that it finds too long is split.
    most_questions = 400

    def _body(self, questions: Sequence[Question]) -> dict[str, Any]:
        written = [_written(question, f"q{k}") for k, question in enumerate(questions)]
        return {"input": questions[0].state, "questions": written}

    def _read(self, reply: Any, questions: Sequence[Question]) -> list[Reply]:
        if any(given.get("name") not in (None, f"q{k}") for k, given in enumerate(reply["answers"])):
            raise ValueError("the answers are not in the questions' order")
        return [_answer(given, each) for given, each in zip(reply["answers"], questions, strict=True)]
