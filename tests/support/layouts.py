"""The same two questions in many layouts."""

import io
import json

import openpyxl
import pyarrow
import pyarrow.parquet

from tests.support import jsonl

GIST = [("Größe des Hofs?", ("small", "big", "None"), "small"), ("Pick one?", ("007", "1/2", "TRUE"), "TRUE")]
WIDE = [["question", "A", "B", "C", "answer"], [GIST[0][0], *GIST[0][1], "A"], [GIST[1][0], *GIST[1][1], "C"]]


def _records(make):
    return [make(question, list(options), options.index(answer)) for question, options, answer in GIST]


def _lines(make):
    return jsonl.dumps(_records(make))


def _table(header, make):
    return "\n".join([header, *_records(make)]).strip() + "\n"


def workbook(*sheets):
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append([cell[0] if isinstance(cell, tuple) else cell for cell in row])
            for column, cell in enumerate(row, start=1):
                if isinstance(cell, tuple):
                    sheet.cell(sheet.max_row, column).number_format = cell[1]
    book.save(file)
    return file.getvalue()


def parquet(records):
    file = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(records), file)
    return file.getvalue()


def _arc(q, o, k):
    return {"n": 1, "question": q, "choices": {"text": o, "label": list("ABC")}, "answerKey": "ABC"[k]}


def _labelled(options):
    return [{"text": text, "label": label} for text, label in zip(options, "123", strict=True)]


def _scores(options, k):
    return {text: int(place == k) for place, text in enumerate(options)}


def _stack(q, o, k):
    return "\n".join(f"{q},{text},{place == k},on {text}" for place, text in enumerate(o))


def _quiz(q, o, k):
    return "{}\nA. {}\nB) {}\nC. {}\nANSWER: {}\n".format(q, *o, "ABC"[k])


LAYOUTS = {
    "answer by text": _lines(lambda q, o, k: {"question": q, "options": o, "answer": o[k]}),
    "answer by letter": _lines(lambda q, o, k: {"Question": q, "Choices": o, "gold": f"({'abc'[k]})"}),
    "answer from 0": _lines(lambda q, o, k: {"question": q, "choices": o, "label": k}),
    "answer from 1": _lines(lambda q, o, k: {"question": q, "choices": o, "answer": str(k + 1)}),
    "two answer fields": _lines(
        lambda q, o, k: {"question": q, "options": o, "answer": "ABC"[k], "answer_index": k}
    ),
    "own": _lines(
        lambda q, o, k: {
            "question": q,
            "options": [{"id": name, "description": text} for name, text in zip("ABC", o, strict=True)],
            "answer_id": "ABC"[k],
        }
    ),
    "arc": _lines(_arc),
    "ai2": _lines(
        lambda q, o, k: {"id": q, "question": {"stem": q, "choices": _labelled(o)}, "answerKey": k + 1}
    ),
    "mapping": _lines(
        lambda q, o, k: {
            "question": q,
            "options": dict(zip("ABC", o, strict=True)),
            "answer": o[k],
            "answer_idx": "ABC"[k],
        }
    ),
    "prefixes": _lines(
        lambda q, o, k: {
            "question": q,
            "options": [f"{a}){t}" for a, t in zip("ABC", o, strict=True)],
            "correct": "ABC"[k],
        }
    ),
    "flags": _lines(
        lambda q, o, k: {"question": q, "answers": [{"text": t, "correct": t == o[k]} for t in o]}
    ),
    "scores by column": _lines(
        lambda q, o, k: {"question": q, "mc1_targets": {"choices": o, "labels": list(_scores(o, k).values())}}
    ),
    "json list": json.dumps(
        _records(lambda q, o, k: {"question": q, "mc1_targets": _scores(o, k)}), indent=1
    ),
    "json inside": json.dumps(
        {"name": "t", "examples": _records(lambda q, o, k: {"input": q, "target_scores": _scores(o, k)})}
    ),
    "indented objects": "".join(json.dumps(record, indent=2) for record in _records(_arc)),
    "wide": "\n".join(map(",".join, WIDE)),
    "headless": "\n".join(f"{','.join(cells[:-1])},,{cells[-1]}" for cells in WIDE[1:]),
    "numbered": _table(
        "answer\tquestion\toption_1\toption_2\toption_3\toption_4",
        lambda q, o, k: "\t".join([str(k + 1), q, *o]),
    ),
    "by column name": _table(
        "question;Choice 1;Choice 2;Choice 3;Correct", lambda q, o, k: ";".join([q, *o, f"Choice {k + 1}"])
    ),
    "wide with ids": _table(
        "question,option_1,option_2,option_3,option_1_id,option_2_id,option_3_id,answer_id",
        lambda q, o, k: ",".join([q, *o, "x,y,z", "xyz"[k]]),
    ),
    "long": _table(
        "question,options,option_ids,answer_id", lambda q, o, k: f"{q},{'|'.join(o)},x|y|z,{'xyz'[k]}"
    ),
    "as pandas writes lists": _table("question,options,answer", lambda q, o, k: f'{q},"{o}",{k}'),
    "as numpy writes lists": _table(
        "question,options,answer", lambda q, o, k: f"{q},{str(o).replace(',', '')},{k}"
    ),
    "stacked": _table("question,option,is_correct,feedback", _stack),
    "aiken": _table("", _quiz),
    "excel": workbook([["My quiz"], [], *WIDE]),
    "parquet": parquet(_records(_arc)),
}
