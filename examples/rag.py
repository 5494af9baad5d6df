"""Does a RAG answer depend on the order of its passages? python examples/rag.py FILE MODEL [QUESTIONS]

The file is in the layout of Lost in the Middle (Liu et al., 2024): question, answers and ctxs on each line.
The model is a Flan-T5, such as google/flan-t5-base.
"""

import json
import re
import sys
from pathlib import Path

from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

import anyorder as ao

PASSAGES = 4  # of each question's ten, to keep the run short


def normalise(text):
    return " ".join(word for word in re.findall(r"\w+", text.lower()) if word not in ("a", "an", "the"))


def is_right(reply, case):
    return any(normalise(answer) in normalise(reply) for answer in case["answers"])


def measure(file, model, limit=None):
    tokenizer = AutoTokenizer.from_pretrained(model)
    reader = AutoModelForSeq2SeqLM.from_pretrained(model, dtype="float32")

    def answer(question, passages):
        prompt = "\n\n".join([*passages, f"Answer from the passages above: {question}?"])
        [reply] = reader.generate(**tokenizer(prompt, return_tensors="pt", verbose=False), max_new_tokens=12)
        return tokenizer.decode(reply, skip_special_tokens=True)

    rows = [json.loads(line) for line in Path(file).read_text().splitlines()[:limit]]
    cases = [row | {"passages": [each["text"] for each in row["ctxs"][:PASSAGES]]} for row in rows]
    return ao.sensitivity(
        answer,
        cases,
        inputs="passages",
        outputs=ao.Invariant(by=normalise),
        score=is_right,
        max_calls=6 * len(cases),
        concurrency=1,  # a local model has no use for threads
        name=f"rag example on {model}",
        progress=True,
    )


if __name__ == "__main__":
    report = measure(*sys.argv[1:3], *map(int, sys.argv[3:]))
    print(report)
    report.save("results")
