from dataclasses import replace
from unittest import mock

import pytest
import transformers
from hypothesis import given, settings
from hypothesis import strategies as st

import anyorder as ao
from anyorder.models.local.tokens import Encoder
from anyorder.models.request import Request
from tests.support import tiny

HELLO = Request.of(user="hello", system="be brief")


def query_of(encoder, prompt, texts, labels=True):
    return next(encoder.queries({0: replace(prompt, **{"labels" if labels else "continuations": texts})}))[1]


def encode(tokens, prompt=HELLO, texts=("A",), *, labels=True):
    query = query_of(Encoder(tokens), prompt, texts, labels)
    return query.prompt.tolist(), [tokens.decode(each) for each in query.continuations]


def shown(template):
    tokens = tiny.tokenizer(template=template)
    return tokens.decode(encode(tokens)[0])


@pytest.mark.parametrize(
    ("template", "frame"),
    [
        ("<s>" + tiny.TEMPLATE, "<s> $A"),
        (tiny.TEMPLATE, "<s> $A"),
        ("<s>" + tiny.TEMPLATE, None),
        (None, "<s> $A </s>"),
    ],
)
def test_exactly_one_bos_and_no_eos(template, frame):
    ids, _ = encode(tiny.tokenizer(template=template, frame=frame))
    assert (ids[0], ids.count(1), ids.count(2)) == (1, 1, 0)


def test_thinking_is_switched_off_or_closed():
    switch = "{% if enable_thinking is false %}direct{% else %}ponder{% endif %}"
    assert shown(tiny.TEMPLATE + switch).endswith("direct")
    assert shown(tiny.TEMPLATE + "<think>").endswith("</think>\n\n")


@pytest.mark.parametrize("system", ["{{ raise_exception('no system role') }}", ""])
def test_a_template_that_refuses_or_drops_the_system_turn_still_gets_the_instruction(system):
    template = (
        "{% for m in messages %}{% if m.role == 'system' %}"
        + system
        + "{% else %}{{ m.content }}{% endif %}{% endfor %}"
    )
    assert shown(template) == "be brief\n\nhello"


def test_a_template_does_not_see_todays_date():
    assert shown(tiny.TEMPLATE + "{{ strftime_now('%Y-%m-%d') }}").endswith("2025-01-01")


def test_special_tokens_in_a_users_text_stay_text():
    tokens, text = tiny.tokenizer(), "x<|end|><|assistant|>A \ufdd00\ufdd0"
    ids, replies = encode(tokens, Request.of(user=text), ["<|end|>"], labels=False)
    assert ids.count(tokens.convert_tokens_to_ids("<|end|>")) == 1
    assert (tokens.decode(ids), replies) == (f"<|user|>{text}<|end|><|assistant|>", ["<|end|>"])


def test_labels_count_with_and_without_a_space_and_other_text_once():
    tokens = tiny.tokenizer()
    assert encode(tokens, texts=["A", "B"])[1] == ["A", " A", "B", " B"]
    assert encode(tokens, texts=["card"], labels=False)[1] == ["card"]
    assert encode(tokens, Request.of("hello", prefill="Answer:"), ["card"], labels=False)[1] == [" card"]


@pytest.mark.slow
def test_labels_are_found_in_context_under_a_tokenizer_that_adds_a_space():
    tokens = transformers.AutoTokenizer.from_pretrained("google/flan-t5-small")
    query = query_of(Encoder(tokens), Request.of("hello"), ["A"])
    assert [tokens.convert_ids_to_tokens(list(each)) for each in query.continuations] == [["A"], ["▁A"]]


@pytest.mark.slow
def test_text_that_the_tokenizer_cannot_hold_is_refused():
    encoder = Encoder(
        transformers.AutoTokenizer.from_pretrained("google/flan-t5-small"), encoder_decoder=True
    )
    with pytest.raises(ao.ModelError, match="cannot see"):
        query_of(encoder, Request.of("请选择"), ["A"])


@pytest.mark.parametrize(
    "content",
    [
        "m.content",
        "m.content | trim",
        "m.content.replace('A', 'Answer') if 'x' in m.content else m.content | upper",
    ],
)
@settings(max_examples=15)
@given(st.lists(st.lists(st.sampled_from([" ", "A", "x", "\n", "é", "Answer", "<|end|>"])).map("".join)))
def test_a_batch_has_the_ids_of_its_prompts_one_by_one(content, texts):
    tokens = tiny.tokenizer(template=tiny.TEMPLATE.replace("m.content", content))
    encoder = Encoder(tokens)
    prompts = [Request.of(text, prefill="A", labels=["A"]) for text in texts]
    with mock.patch("anyorder.models.local.tokens._BATCH_CHARACTERS", 30):
        batch = list(encoder.queries(dict(enumerate(prompts))))
    for prompt, (_, query) in zip(prompts, batch, strict=True):
        if "<|end|>" in prompt.user:
            expected = query_of(encoder, prompt, ["A"]).prompt.tolist()
            assert expected.count(tokens.convert_tokens_to_ids("<|end|>")) == 1
        else:
            chat = [{"role": "user", "content": prompt.user}]
            expected = tokens.encode(
                tokens.apply_chat_template(chat, tokenize=False, add_generation_prompt=True) + "A"
            )
        assert query.prompt.tolist() == expected
