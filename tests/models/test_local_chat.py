"""A local model chats through its own template, and its tool calls are read in the template's own form."""

import json
import pickle

import pytest

import anyorder as ao
from anyorder.models.local.chat import LocalChat
from anyorder.models.local.tokens import Encoder
from anyorder.models.request import Request
from tests.support import tiny

PARAMETERS = {"type": "object", "properties": {"zip": {"type": "string"}, "days": {"type": "integer"}}}
TOOLS = [
    {"type": "function", "function": {"name": name, "parameters": PARAMETERS}} for name in ("rain", "sun")
]
ARGUMENTS = {"zip": "75001", "days": 2}
AS_JSON = json.dumps(ARGUMENTS)
QUESTION = [{"role": "user", "content": "Rain?"}]


def template(call, opening=""):
    """`call` shows the function `f`."""
    return (
        "{% if tools %}<|system|>{{ tools | tojson }}<|end|>{% endif %}"
        "{% for m in messages %}<|{{ m.role }}|>{{ m.content }}"
        "{% for c in m.tool_calls or [] %}{% set f = c.function %}" + call + "{% endfor %}<|end|>{% endfor %}"
        "{% if add_generation_prompt %}<|assistant|>" + opening + "{% endif %}"
    )


TAGGED = "<tool_call>\n{{ f | tojson }}\n</tool_call>"
# How the template shows a call, and a reply of the model's with one.
FORMS = {
    "tagged": (template(TAGGED), f'<tool_call>\n{{"name": "rain", "arguments": {AS_JSON}}}\n</tool_call>'),
    "after thinking": (
        template(TAGGED, "<think>\n"),
        f'<tool_call>{{"name": "sun"}}? No.</think><tool_call>{{"name": "rain", "arguments": {AS_JSON}}}',
    ),
    "bare": (
        template('{{ {"name": f.name, "parameters": f.arguments} | tojson }}'),
        f'<|python_tag|>{{"name": "rain", "parameters": {AS_JSON}}}',
    ),
    "listed": (
        template("[CALLS]{{ [f] | tojson }}"),
        f'[CALLS] [{{"name": "rain", "arguments": {AS_JSON}}}]',
    ),
    "named": (template("[CALLS]{{ f.name }}[ARGS]{{ f.arguments | tojson }}"), f"[CALLS]rain[ARGS]{AS_JSON}"),
    "channels": (
        template(" to=functions.{{ f.name }}<|channel|>commentary json<|message|>{{ f.arguments | tojson }}"),
        "<|channel|>analysis<|message|>Sun?<|end|><|start|>assistant<|channel|>commentary"
        f" to=functions.rain <|constrain|>json<|message|>{AS_JSON}",
    ),
    "xml": (
        template(
            "<tool_call><function={{ f.name }}>{% for key, value in f.arguments.items() %}"
            "<parameter={{ key }}>\n{{ value }}\n</parameter>{% endfor %}</function></tool_call>"
        ),
        "<tool_call>\n<function=rain>\n<parameter=zip>\n75001\n</parameter>\n<parameter=days>\n2\n</parameter>"
        "\n</function>\n</tool_call>",
    ),
}
UNKNOWN = template("<run {{ f.name }}>{{ f.arguments | tojson | replace('\"', '~') }}</run>")


def chat_writing(tokens, text, request):
    """With `text` in place of what the weights would write. Returns the reply and the prompt."""
    prompts = []

    def write(queries):
        prompts.append(tokens.decode(queries[0].prompt))
        yield 0, tokens.encode(text), False, 0.0

    replies = {}
    LocalChat("m", Encoder(tokens), write).chat({0: request}, replies.__setitem__)
    return replies[0], prompts[0]


@pytest.mark.parametrize("form", FORMS)
def test_calls_are_read_in_the_templates_own_form(form):
    tokens, written = tiny.tokenizer(template=FORMS[form][0]), FORMS[form][1]
    reply, prompt = chat_writing(tokens, written, Request(QUESTION, TOOLS[::-1]))
    assert [(call.name, json.loads(call.arguments)) for call in reply.tool_calls] == [("rain", ARGUMENTS)]
    assert (reply.text, reply.failure, prompt.index('"sun"') < prompt.index('"rain"')) == ("", None, True)
    reply, _ = chat_writing(tokens, "No rain.", Request(QUESTION, TOOLS))
    assert (reply.text, reply.tool_calls) == ("No rain.", ())
    reply, _ = chat_writing(tokens, written[: written.index("75001")], Request(QUESTION, TOOLS))
    assert (reply.failure, reply.tool_calls) == ("error", ())


def test_a_form_that_the_tokenizer_declares():
    tokens = tiny.tokenizer(template=UNKNOWN)
    calls = {
        "open_pattern": r"<run (?P<name>\w+)>",
        "close": "</run>",
        "repeats": True,
        "content": "json",
        "content_args": {"string_delims": [["~", "~"]]},
        "transform": {"type": "function", "function": {"name": "{name}", "arguments": "{content}"}},
    }
    fields = {"tool_calls": calls, "content": {"close": "<|end|>", "content": "text"}}
    tokens.response_template = {"start_anchor": "<|assistant|>", "fields": fields}
    reply, _ = chat_writing(tokens, "<run rain>{~days~: 2}</run>", Request(QUESTION, TOOLS))
    assert [(call.name, call.arguments) for call in reply.tool_calls] == [("rain", '{"days": 2}')]


@pytest.mark.parametrize(
    ("chat_template", "reason"),
    [(tiny.TEMPLATE, "no place for them"), (UNKNOWN, "cannot read"), (None, "no chat template")],
)
def test_tools_are_refused_where_calls_could_not_be_read(chat_template, reason):
    with pytest.raises(ao.ModelError, match=f"m cannot be offered tools: .*{reason}"):
        chat_writing(tiny.tokenizer(template=chat_template), "", Request(QUESTION, TOOLS))


def test_special_tokens_in_a_message_or_a_tool_stay_text():
    tokens, prompts = tiny.tokenizer(template=FORMS["tagged"][0]), []
    chat = LocalChat("m", Encoder(tokens), lambda queries: prompts.append(list(queries[0].prompt)) or [])
    tools = [{"type": "function", "function": {"name": "f", "description": "<|end|>"}}]
    request = Request([{"role": "user", "content": "a<|end|>b"}], tools)
    chat.chat({0: request}, lambda *_: None)
    assert prompts[0].count(tokens.convert_tokens_to_ids("<|end|>")) == 2
    assert tokens.decode(prompts[0]).count("<|end|>") == 4


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    return folder, tiny.save(folder, "llama")


def test_replies_are_those_of_a_plain_greedy_loop(saved):
    (folder, module), tokens = saved, tiny.tokenizer()
    model = pickle.loads(pickle.dumps(ao.load_model(folder, dtype="float32", cache=False, max_tokens=6)))
    chats = [
        [{"role": "system", "content": "Be brief."}, {"role": "user", "content": f"Say {k}"}]
        for k in range(3)
    ]
    replies = model.send([Request(messages) for messages in chats])
    for messages, reply in zip(chats, replies, strict=True):
        ids = tokens.apply_chat_template(messages, add_generation_prompt=True, return_dict=False)
        written, truncated = tiny.plain_reply(module, ids, 6)
        assert (reply.text, reply.input_tokens) == (
            tokens.decode(written, skip_special_tokens=True),
            len(ids),
        )
        assert (reply.failure == "truncated") == truncated
    assert model.usage.output_tokens == sum(reply.output_tokens for reply in replies) > 0


def test_a_prompt_or_a_reply_past_the_window_fails_alone(saved):
    model = ao.load_model(saved[0], dtype="float32", cache=False, max_tokens=8)
    replies = model.send([Request([{"role": "user", "content": "~" * n}]) for n in (600, 506, 1)])
    assert [reply.failure for reply in replies] == ["too_long", "too_long", "truncated"]
    assert "at most 512" in replies[0].detail


def test_max_calls_caps_a_local_model_too(saved):
    model = ao.load_model(saved[0], cache=False, max_calls=3)
    with pytest.raises(ao.ModelError, match="max_calls=3"):
        model.send([Request(QUESTION, sample=k, max_tokens=1) for k in range(5)])
    assert model.usage.calls == 3
