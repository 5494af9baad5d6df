"""Generation, against a greedy loop over the untouched model."""

import pytest

import anyorder as ao
from anyorder.models.local import hardware
from anyorder.models.local.engine import generation
from anyorder.models.local.engine.model_runner import ModelRunner
from anyorder.models.protocol import PromptError
from anyorder.models.request import Request
from tests.support import tiny
from tests.support.asking import at_once
from tests.support.families import FAMILIES, NO_GROUPS, PROMPTS, load

# A repeat, and a prompt with no expected reply.
ASKED = [at_once([prompt], 3 + k % 4, "Zq A")[0] for k, prompt in enumerate([*PROMPTS, PROMPTS[0]])]
ASKED += at_once(PROMPTS[1:2], 1)
TOKENS = tiny.tokenizer()


@pytest.fixture(autouse=True)
def _small_packs_and_groups(monkeypatch):
    monkeypatch.setattr(hardware, "pack_size", lambda *args, **kwargs: 24)
    monkeypatch.setattr(generation, "_GROUP_PROMPTS", 5)


def chat_ids(prompt):
    return tiny.chat_ids(TOKENS, prompt)


def check(model, module, ids=chat_ids, prompts=ASKED):
    found = model.send(prompts)
    for prompt, reply in zip(prompts, found, strict=True):
        made, cut = tiny.plain_reply(module, ids(prompt), prompt.max_tokens)
        assert (reply.text, reply.truncated) == (TOKENS.decode(made, skip_special_tokens=True), cut)
        assert reply.input_tokens == len(ids(prompt)) == model.count_tokens([prompt])[0]
        expected = TOKENS.encode("Zq A", add_special_tokens=False)
        logprobs = [tiny.plain_logprob(module, ids(prompt), expected)] if prompt.expected else []
        assert reply.logprobs == pytest.approx(logprobs, abs=1e-4)
    return found


# Under these, the frequencies change as a reply grows, so it has no one right value.
@pytest.mark.parametrize("family", [name for name in FAMILIES if "rope" not in name])
@pytest.mark.slow
def test_replies_and_scores_are_those_of_a_plain_loop(tmp_path, family):
    model_type, settings, _ = FAMILIES[family]
    module = tiny.save(tmp_path, model_type, **settings)
    check(load(tmp_path), module)


def test_a_reply_ends_at_an_end_token_while_its_neighbours_go_on(tmp_path):
    module = tiny.save(tmp_path, "llama")
    module.generation_config.eos_token_id = tiny.plain_reply(module, chat_ids(ASKED[3]), 2)[0][1]
    module.generation_config.save_pretrained(tmp_path)
    assert {reply.truncated for reply in check(load(tmp_path), module)} == {True, False}


def test_prompts_too_long_to_share_a_group_still_share_their_prefix(tmp_path, monkeypatch):
    module = tiny.save(tmp_path, "llama")
    together, apart = load(tmp_path), load(tmp_path)
    check(together, module)
    monkeypatch.setattr(generation, "GROUP_BYTES", 1)
    check(apart, module)
    assert apart.tokens_computed < 1.1 * together.tokens_computed < 0.8 * sum(apart.count_tokens(ASKED))


def test_a_checkpoints_own_sampling_settings_are_ignored(tmp_path):
    module = tiny.save(tmp_path, "bloom", **NO_GROUPS)
    module.generation_config.update(do_sample=True, temperature=9.0, repetition_penalty=9.0)
    module.generation_config.save_pretrained(tmp_path)
    check(load(tmp_path), module)


def test_an_encoder_decoder(tmp_path):
    tokens = tiny.tokenizer(template=None, frame="$A </s>")
    sizes = {"d_kv": 8, "d_ff": 48, "num_decoder_layers": 2, **NO_GROUPS}
    module = tiny.save(tmp_path, "t5", tokens=tokens, decoder_start_token_id=0, **sizes)
    model = ao.load_model(tmp_path, dtype="float32", cache=False)
    check(model, module, lambda p: tokens.encode(f"{p.user}\nAnswer:"), [p for p in ASKED if not p.system])


def test_a_reply_that_would_pass_the_window_is_refused(tmp_path):
    tiny.save(tmp_path, "llama")
    with pytest.raises(PromptError, match="at most 512") as caught:
        load(tmp_path).send(at_once([Request.of("a")], 5) + at_once([Request.of("b")], 512))
    assert caught.value.index == 1


def test_a_generous_cap_does_not_keep_prompts_apart_and_long_replies_still_finish(tmp_path, monkeypatch):
    module = tiny.save(tmp_path, "llama")
    model, prompts = load(tmp_path), [Request.of(text) for text in "abc"]
    monkeypatch.setattr(generation, "_USUAL_REPLY", 1)
    monkeypatch.setattr(generation, "GROUP_BYTES", 16 * 256)  # 16 tokens
    widths, step = [], ModelRunner.step
    monkeypatch.setattr(ModelRunner, "step", lambda *args: widths.append(len(args[1])) or step(*args))
    for prompt, reply in zip(prompts, model.send(at_once(prompts, 12)), strict=True):
        made, _ = tiny.plain_reply(module, chat_ids(prompt), 12)
        assert reply.text == TOKENS.decode(made, skip_special_tokens=True)
    assert (widths[0], widths[-1]) == (3, 1)
