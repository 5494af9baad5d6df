# ruff: noqa: RUF001
"""A file gives the same rows however it was saved, or is refused. The texts are model-written."""

import csv
import gzip
import io
import json
import subprocess
import sys
import tracemalloc
from pathlib import Path

import pytest

import anyorder as ao
from tests.support.chats import PlantedModel, needs_history
from tests.support.data import texts

pytestmark = pytest.mark.filterwarnings("ignore:.* is read as ")

TICKETS = {
    "cp1250": ("Zapłaciłem dwa razy", "płatności"),
    "cp1251": ("Где моя посылка?", "доставка"),
    "cp1252": ("Où est mon colis ? C’est très long", "expédition"),
    "cp1253": ("Πού είναι το δέμα μου", "παράδοση"),
    "cp1254": ("Ödeme yapılmadı", "ödeme işlemi"),
    "cp1256": ("أين الطرد الخاص بي", "التوصيل"),
    "cp874": ("พัสดุอยู่ที่ไหน", "การจัดส่ง"),
    "cp932": ("①の請求書が届かない", "請求"),
    "cp949": ("배송이 너무 늦어요", "배송"),
    "gb18030": ("我的包裹在哪里", "配送"),
}


def saved(tmp_path, content):
    (tmp_path / "rows").write_bytes(content)
    return tmp_path / "rows"


@pytest.mark.parametrize("encoding", TICKETS)
def test_a_code_page_is_detected_and_named(tmp_path, encoding):
    text, label = TICKETS[encoding]
    with pytest.warns(ao.AnyOrderWarning, match="is read as"):
        rows = ao.load_decisions(saved(tmp_path, f"text,label\nHi,other\n{text},{label}".encode(encoding)))
    assert (rows[1].state, texts(rows[1])) == (text, ("other", label))


def test_a_stated_encoding_wins(tmp_path):
    path = saved(tmp_path, "text,label\nGröße,a\ncafé,b\n".encode("mac-roman"))
    assert ao.load_decisions(path, encoding="mac-roman")[0].state == "Größe"


@pytest.mark.parametrize("text", ["I paid £20 twice", "It was 20£", "Pay in £", "It costs ¥500"])
def test_a_currency_sign_is_not_read_as_a_polish_letter(tmp_path, text):
    assert (
        ao.load_decisions(saved(tmp_path, f"text,label\nHi,a\n{text},b\n".encode("cp1252")))[1].state == text
    )


@pytest.mark.parametrize("encodings", [("utf-8", "cp1252"), ("cp1252", "utf-8")])
def test_two_encodings_in_one_file_are_refused_with_the_line(tmp_path, encodings):
    content = b"text,label\n" + b"".join(f"Grüße aus Köln,{name}\n".encode(name) for name in encodings)
    with pytest.raises(ao.DataError, match="line 3: not"):
        ao.load_decisions(saved(tmp_path, content))


@pytest.mark.parametrize("pack", [bytes, gzip.compress], ids=["plain", "gzip"])
@pytest.mark.parametrize(("text", "encoding"), [("a €1 fee", "utf-8"), ("Zapłaciłem", "cp1250")])
def test_the_only_accent_comes_after_a_megabyte(tmp_path, pack, text, encoding):
    content = pack(("text,label\n" + f"{'plain ' * 20_000},a\n" * 10 + f"{text},b").encode(encoding))
    assert ao.load_decisions(saved(tmp_path, content))[-1].state == text
    if pack is bytes:
        command = [sys.executable, "-m", "anyorder", "augment", "-"]
        assert json.loads(subprocess.check_output(command, input=content).splitlines()[-1])["state"] == text


@pytest.mark.parametrize("container", ["csv", "json"])
def test_no_more_is_held_of_a_longer_file(cli, container):
    def peak(rows):
        record = {"question": "Zapłaciłem " * 5000, "A": "x", "B": "y"}
        table = "question,A,B\n" + f"{','.join(record.values())}\n" * rows
        text = table if container == "csv" else json.dumps({"data": [record] * rows}, indent=1)
        Path("in").write_bytes(text.encode("cp1250"))
        tracemalloc.start()
        try:
            assert cli("augment", "in", "--orders", "given", "-o", "out").code == 0
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(25) + 500_000 > peak(75)


ASKED, SAID, OTHER = "Gdzie są moje płatności?", "Zapłaciłeś już wczoraj", "Żadnej wpłaty"
MODEL = """
def ask(messages, tools=None):
    with open("seen", "a", encoding="utf-8") as file:
        print(messages, file=file)
    if tools:
        call = {"id": "1", "type": "function", "function": {"name": "pay", "arguments": "{}"}}
        return {"role": "assistant", "content": None, "tool_calls": [call]}
    return "[[A]]" if "<answer_A>" in messages[-1]["content"] else "A"
"""
QUESTION = {"question": ASKED, "A": SAID, "B": OTHER, "answer": "A"}
CHAT = {"messages": [{"role": "user", "content": ASKED}, {"role": "assistant", "content": SAID}]}
PASSAGES = [{"text": f"{OTHER} {k}"} for k in range(3)] + [{"text": SAID, "isgold": True}]
CALLS = "--model mine.py:ask --no-cache"
COMMANDS = {
    "inspect in": QUESTION,
    "augment in": QUESTION,
    f"decide in {CALLS}": QUESTION,
    f"evaluate in {CALLS} --methods raw": QUESTION,
    f"judge in {CALLS}": {"question": ASKED, "answer_a": SAID, "answer_b": OTHER},
    f"tools in --tools tools.json {CALLS}": {"query": ASKED, "expected": "pay"},
    "mutate in --mutators word_reverse --format display": CHAT,
    f"positions --retrieval in --positions 3 --num-examples 2 {CALLS}": {
        "question": ASKED,
        "answers": ["wczoraj"],
        "ctxs": PASSAGES,
    },
}


def ways_to_save(record):
    again = {
        key: value.replace("?", "!") if isinstance(value, str) else value for key, value in record.items()
    }
    records = [record, again]
    lines = "".join(json.dumps(each, ensure_ascii=False) + "\n" for each in records)
    yield lines.encode()
    yield lines.replace("\n", "\r\n").encode("cp1250")
    yield gzip.compress(json.dumps(records, ensure_ascii=False, indent=1).encode("utf-16"))
    if all(isinstance(value, str) for value in record.values()):
        for delimiter, encoding in ((";", "cp1250"), (",", "utf-8-sig"), ("\t", "utf-16")):
            table = io.StringIO()
            csv.writer(table, delimiter=delimiter).writerows([record, record.values(), again.values()])
            yield table.getvalue().encode(encoding)


@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command.split()[0])
def test_every_command_reads_the_same_rows(cli, command):
    Path("mine.py").write_text(MODEL)
    Path("tools.json").write_text(
        json.dumps([{"name": name, "description": name} for name in ("pay", "mail")])
    )
    found = set()
    for content in ways_to_save(COMMANDS[command]):
        Path("in").write_bytes(content)
        Path("seen").write_text("")
        done = cli(*command.split())
        assert done.code == 0, done.err
        shown = Path("seen").read_text("utf-8") or done.out.partition("The first row")[2] or done.out
        found.add(frozenset(shown.splitlines()))
    [lines] = found
    assert "płatności" in "".join(lines)


def test_history_scores_the_same_conversations(cli, plant):
    found = set()
    for content in ways_to_save({"messages": CHAT["messages"] * 2}):
        Path("in").write_bytes(content)
        plant(PlantedModel(lambda *asked: found.add(str(asked)) or needs_history(*asked)))
        known = len(found)
        assert cli("history", "in", "--model", "m", "--mutators", "last_turn").code == 0
        assert known in (0, len(found))
    assert "płatności" in "".join(found)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252", "mac-roman"])
def test_an_audited_program_gets_the_rows_as_they_were_saved(cli, encoding):
    Path("in").write_bytes('who,paid\r\nAnn,£20\r\n"Bo\r\nBell",£5\r\n'.encode(encoding))
    Path("keep.py").write_text(
        "import sys\nprint(sys.stdin.buffer.read().hex(), file=open('seen', 'a'))\nprint(2)"
    )
    named = ["--encoding", encoding] if encoding == "mac-roman" else []
    assert cli("audit", "in", "--command", f"{sys.executable} -S keep.py", *named).code == 0
    assert {bytes.fromhex(line).decode(encoding) for line in Path("seen").read_text().split()} >= {
        'who,paid\r\nAnn,£20\r\n"Bo\r\nBell",£5\r\n',
        'who,paid\r\n"Bo\r\nBell",£5\r\nAnn,£20\r\n',
    }


@pytest.mark.parametrize(
    "table",
    [
        'text,label\nfirst,good\n"Great,good\nok,bad\nsize 5",bad\nlast,bad\n',
        'text,label\r\nfirst,good\r\n"Great,good\r\nfine, I think,bad\r\nsize 5",bad\r\nlast,bad\r\n',
        'text, label\nfirst, good\n"Great, good\nok, bad\nsize 5", bad\nlast, bad\n',
        'text;label\nfirst;good\n"Great;good\n\nsize 5";bad\nlast;bad\n',
        'text\tlabel\nfirst\tgood\n"Great\tgood\nok\tbad\nsize 5"\tbad\nlast\tbad\n',
        'id,text,label\n1,first,good\n2,"Great,good\n3,ok,bad\n4,size 5",bad\n5,last,bad\n',
        'label,text\ngood,first\ngood,"Great\nbad,ok\nbad,size 5"\nbad,last\n',
        'text,label\nfirst,good\n"Great, I say,good\nok,bad\nwell, size 5",bad\nlast,bad\n',
    ],
)
def test_rows_that_a_stray_quote_joins_are_refused_with_their_lines(tmp_path, table):
    path = saved(tmp_path, table.encode())
    with pytest.raises(ao.DataError, match="line 3: a quote mark joins lines 3 to 5"):
        ao.load_decisions(path)
    with pytest.warns(ao.AnyOrderWarning, match="Skipped .* lines 3 to 5"):
        assert [row.state for row in ao.load_decisions(path, skip_bad=True)] == ["first", "last"]


@pytest.mark.parametrize(
    "text", ["Hello,\nplease refund", "Hi, Ann\nthanks", "It cost 1,200\nrefund", "See:\nid,name\n1,Bo\nwhy?"]
)
def test_a_quoted_cell_of_several_lines_is_one_row(tmp_path, text):
    assert ao.load_decisions(saved(tmp_path, f'text,label\n"{text}",a\nHi,b\n'.encode()))[0].state == text


@pytest.mark.parametrize(
    "text", ["Hi,Ann\nI paid twice", "你好,我被扣款\n请退款,谢谢\n张三", "Preis 3,50\nDanke"]
)
@pytest.mark.parametrize("line", ['"{text}",{label}\n', '{label},"{text}"\n'])
def test_lines_that_hold_none_of_the_files_labels_are_no_rows(tmp_path, text, line):
    text = text if line.startswith('"') else "\n".join(reversed(text.split("\n")))
    rows = [("text", "label"), *((f"Ticket {k}", "ab"[k % 2]) for k in range(20)), (text, "a")]
    table = "".join(line.format(text=text, label=label) for text, label in rows)
    assert ao.load_decisions(saved(tmp_path, table.encode()))[-1].state == text


def test_a_broken_row_is_named_by_its_own_line_alone(tmp_path):
    with pytest.raises(ao.DataError, match=r"^\S+, line 3: not a valid table row"):
        ao.load_decisions(saved(tmp_path, b'text,label\nOne,a\n"Two,b\nThree,a\n'))
