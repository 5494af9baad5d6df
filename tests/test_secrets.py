"""No secret reaches a message, a log or a result, and ordinary text is left as it is."""

import functools
import json
import logging
import warnings
from pathlib import Path
from types import SimpleNamespace

import pytest

import anyorder as ao
from tests.support import jsonl, judges
from tests.support.data import rows

SECRET = "q7Zx4Lm9Rt2Vb8Nc5Kd3"
QUOTED = [
    f"429 for url 'https://example.test/v1/generate?key={SECRET}&alt=json'",
    f"cannot connect to postgres://app:{SECRET}@db.test/main",
    f"refused with headers {{'Authorization': 'Bearer {SECRET}'}}",
    f"Incorrect API key provided: {SECRET}.",
    f'bad body {{"api_key": "{SECRET}"}}',
    f"no access for sk-proj-{SECRET}",
    f"cannot clone https://{SECRET}@git.test/repo",
    f"cannot connect to postgres://app:p@ss/{SECRET}@db.test/main",
    f"sent [(b'x-api-key', b'{SECRET}')]",
    f"Invalid token: {SECRET}",
    f"sent Cookie: session={SECRET}",
    f"redirected to login?next=%2Fv1%3Fkey%3D{SECRET}",
    f"https://functions.test/run?code={SECRET}",
    f"no access for xai-{SECRET}",
    f"cannot parse -----BEGIN PRIVATE KEY-----\n{SECRET}\n-----END PRIVATE KEY-----",
    f"{'long ' * 56}?key={SECRET}",  # where a message is cut short
]
CASES = [{"items": ["a", "b", f"c{k}"]} for k in range(4)]


def shown(report, folder):
    report.save(folder)
    saved = [path.read_text() for path in folder.iterdir()]
    return "\n".join([repr(report), json.dumps(report.to_dict()), report.to_html(), *saved])


def leaks(text, secret=SECRET):
    return secret[:6] in text or secret[-6:] in text


@pytest.mark.parametrize("message", QUOTED)
def test_a_key_in_a_functions_exception(tmp_path, message):
    def fails_sometimes(items):
        if items[0] == "b":
            raise RuntimeError(message)
        return items[0]

    text = shown(ao.sensitivity(fails_sometimes, CASES), tmp_path / "sensitivity")
    text += shown(ao.audit(fails_sometimes, ["a", "b", "c"], outputs=ao.Invariant()), tmp_path / "audit")
    assert ("RuntimeError" in text, leaks(text)) == (True, False)


@pytest.mark.parametrize(
    ("argument", "secret"),
    [
        (lambda secret: {"api_key": secret}, "plain word"),
        (lambda secret: {"token": secret}, "u8Hy2Ws6Ed4Rf1Tg9Jk3"),
        (lambda secret: {"config": {"user": "ann", "db_password": secret}}, "tr0ub4dor"),
        (lambda secret: {"headers": {"Authorization": f"Bearer {secret}"}}, "p3Oi7Uy1Tr5Ew9Qa2Sd6"),
        (lambda secret: {"auth": ("ann", secret)}, "m4Nb8Vc2Xz6Lk1Jh5Gf9"),
        (lambda secret: {"api_keys": [secret.encode()]}, "w2Qe6Rt1Yu5Io9Pa3Sd7"),
        (lambda secret: {"client": SimpleNamespace(api_key=secret)}, "z9Xc5Vb1Nm7As3Df8Gh4"),
    ],
)
def test_a_key_among_a_cases_arguments(tmp_path, argument, secret):
    def first(items, **settings):
        if items[0] == "b":
            raise PermissionError(f"{secret} has expired")
        return items[0]

    text = shown(ao.sensitivity(first, [case | argument(secret) for case in CASES]), tmp_path / "sensitivity")
    arguments = CASES[0] | argument(secret)
    audited = ao.audit(first, arguments, inputs={"items": ao.Equivariant()}, outputs=ao.Invariant())
    text += shown(audited, tmp_path / "audit")
    assert ("has expired" in text, leaks(text, secret)) == (True, False)


def test_a_key_that_a_function_returns_or_was_bound_to(tmp_path):
    def first(items, api_key):
        return f"Error at /v1?key={api_key}" if items[0] == "b" else items[0]

    bound = functools.partial(first, api_key=SECRET)
    text = shown(ao.sensitivity(bound, CASES), tmp_path / "sensitivity")
    text += shown(ao.audit(bound, ["a", "b"], outputs=ao.Invariant()), tmp_path / "audit")
    assert ("Error at" in text, leaks(text)) == (True, False)


@pytest.mark.parametrize(
    ("code", "secret"),
    [
        ("KEY = '@'\ndef ask(items):\n    raise ValueError(KEY + ' has expired')", "b7Hn3Mj9Ku5Yt1Gr6Fe2"),
        ("def ask(items, password='@'):\n    raise ValueError(password + ' has expired')", "c0rrect-h0rse"),
        ("API_KEY = '@'\nraise ValueError(API_KEY + ' has expired')", "v5Tg1Bh7Yn3Uj9Mk4Il8"),
    ],
)
def test_a_key_that_a_model_file_holds_and_quotes_bare(cli, code, secret):
    Path("mine.py").write_text(code.replace("@", secret))
    said = cli("decide", "--options", "a", "b", "--question", "Which?", "--model", "mine.py:ask").err
    assert ("has expired" in said, leaks(said, secret)) == (True, False)


def test_a_key_that_a_measured_function_holds_and_quotes_bare(tmp_path):
    def first(items, api_key="n6Ed2Rf8Tg4Yh1Uj7Ik3"):
        if items[0] == "b":
            raise ValueError(f"Illegal header value {api_key.encode()}")
        return items[0]

    text = shown(ao.sensitivity(first, CASES), tmp_path)
    assert ("Illegal header" in text, leaks(text, *first.__defaults__)) == (True, False)


def test_a_key_from_the_environment_in_errors_warnings_and_logs(monkeypatch, caplog):
    def chat(messages):
        raise ValueError(f"{SECRET} has expired")

    monkeypatch.setenv("ACME_API_KEY", SECRET)
    caplog.set_level(logging.DEBUG, "anyorder")
    with warnings.catch_warnings(record=True) as warned, pytest.raises(ao.ModelError) as raised:
        warnings.simplefilter("always")
        ao.Decider(ao.chat_model(chat), "raw").decide(rows(2))
    text = f"{raised.value!r} {raised.value} {caplog.text} {[str(each.message) for each in warned]}"
    assert ("has expired" in text, leaks(text)) == (True, False)


@pytest.mark.parametrize("always", [False, True])
@pytest.mark.parametrize(
    "line",
    [
        "evaluate questions.jsonl --methods raw --skip-bad --out out",
        "decide questions.jsonl --method raw --skip-bad",
        "judge pairs.jsonl --out out",
        "tools log.jsonl --out out",
    ],
)
def test_a_key_in_a_models_exception_reaches_no_commands_output(cli, line, always):
    Path("mine.py").write_text(
        "class Refusal(Exception):\n"
        "    status_code = 400\n"
        "def chat(messages, tools=None):\n"
        f"    if {always} or 'state 1' in str(messages) or 'Question 1' in str(messages):\n"
        f"        raise Refusal({QUOTED[0]!r})\n"
        "    return '[[A]]'\n"
    )
    ao.write_decisions(rows(4), "questions.jsonl")
    jsonl.write("pairs.jsonl", judges.pairs(4))
    jsonl.write(
        "log.jsonl", [{"query": f"state {k}", "tools": [{"name": "a"}, {"name": "b"}]} for k in range(4)]
    )
    done = cli(*line.split(), "--model", "mine.py:chat", "--no-cache", "--debug")
    text = "\n".join([done.out, done.err, *(path.read_text() for path in Path().glob("out/*"))])
    assert ("example.test" in text, leaks(text)) == (True, False), text


@pytest.mark.parametrize(
    "text",
    [
        "Reset password: I forgot it",
        "sorted(rows, key=lambda row: row.id)",
        'Key: "2a8d601d-1d69-4e64-9f90-8ad825a74195"',
        "The secret number is 48213977, and the field is EMPTY",
        "http://localhost:8000/v1?page=2",
        "https://shop.test/list?sort_key=date&page_token=2",
        "give sort_key='chunk_id2', or primary_key=customer_id1",
        "the secret 1990s-era plan, and cookie recipes-2024.pdf",
        "connect(password=None)",
        "risk-sk-2024-Assessment-final and sk-learn-tutorial-2024",
        "/srv/app/google.json was not found",
        {"authorization": "denied", "cookie": "chocolate", "key": "high_school_math_2019_q12"},
    ],
)
def test_ordinary_text_stays(tmp_path, monkeypatch, text):
    monkeypatch.setenv("OPENAI_API_KEY", "EMPTY")
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", "/srv/app/google.json")
    ao.sensitivity(lambda items: text if items[0] == "a" else "b", [{"items": ["a", "b"]}]).save(tmp_path)
    assert text in [call["outputs"]["output"] for call in jsonl.read(tmp_path / "calls.jsonl")]


def test_training_data_is_written_as_it_was_read(cli):
    ao.write_decisions([ao.Decision("r", QUOTED[0], rows(1)[0].criterion, "o0")], "questions.jsonl")
    assert SECRET in cli("augment", "questions.jsonl").out
