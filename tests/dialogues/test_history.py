import math
import random

import pytest
import torch
import transformers

import anyorder as ao
from tests.support.browser import MARKUP
from tests.support.chats import TOOLS, PlantedModel, chat, chats, last_utterance_only, needs_history
from tests.support.data import SMALL_MODEL

MUTATORS = "last_turn,history_shuffle,history_keep_last,word_reverse"


def verdicts(cost, mutators=MUTATORS, count=12, **options):
    return list(ao.measure_history(chats(count), PlantedModel(cost), mutators, **options).verdicts.values())


def test_planted_models():
    assert verdicts(last_utterance_only) == [
        "ignores the history",
        "ignores turn order",
        "ignores the history before the last 1 utterance",
        "uses word order",
    ]
    assert verdicts(needs_history)[:2] == ["uses the history", "uses turn order"]


def test_ignoring_needs_the_whole_interval_inside_the_margin():
    def noise(prompt):
        return random.Random(repr(prompt)).gauss(0, 0.3)

    assert verdicts(noise, "last_turn") == ["cannot tell from this many episodes"]
    assert verdicts(noise, "last_turn", margin=0.5) == ["ignores the history"]
    assert verdicts(last_utterance_only, "last_turn", count=3) == ["cannot tell from this many episodes"]
    assert verdicts(needs_history, "context_shuffle") == ["changes no prompt here"]


def test_the_rise_is_per_token_and_an_episodes_score_is_its_own():
    model = PlantedModel(lambda prompt: (not prompt.history) + len(prompt.user.split()[0]) / 9)
    whole, part = (
        ao.measure_history(each, model, "last_turn,last_turn+word_shuffle").to_dict()
        for each in (chats(5), chats(5)[3:])
    )
    assert whole["mutators"]["last_turn"]["relative_rise"] == pytest.approx(math.exp(3 / 4) - 1)
    assert whole["mutators"]["last_turn"]["changed"] == 3 / 4
    stacked = [found["mutators"]["last_turn+word_shuffle"]["nll_by_episode"] for found in (whole, part)]
    assert stacked[0][3:] == stacked[1]


def test_episodes_without_a_history_do_not_water_a_verdict_down():
    episodes = chats(10) + [chat(f"alone {k}", "reply") for k in range(900)]
    model = PlantedModel(lambda prompt: 0.3 * (not prompt.history))
    assert ao.measure_history(episodes, model, "last_turn").verdicts == {"last_turn": "uses the history"}
    with pytest.raises(ao.DataError, match="share a name"):
        ao.measure_history(episodes, model, [lambda e: e, lambda e: e])


def test_a_mutator_that_loses_replies_is_refused():
    with pytest.raises(ao.DataError, match="changes the replies"):
        ao.measure_history(chats(1), "never loaded", lambda episode: ao.Episode(episode.turns[1:]))


@pytest.mark.parametrize("width", [1200, 360])
@pytest.mark.slow
def test_the_report(tmp_path, browse, width):
    def rude(episode):
        return episode

    model, odd = PlantedModel(needs_history, MARKUP), {"id": MARKUP, "messages": TOOLS["messages"][2:]}
    rude.__name__ = MARKUP
    episodes = [*chats(10), chat(MARKUP, MARKUP), *ao.load_episodes([odd])]
    report = ao.measure_history(episodes, model, ["episode_shuffle", "flatten", rude])
    report.save(tmp_path)
    page = browse(tmp_path / "report.html", width)
    assert MARKUP in page.locator("h1").text_content()
    assert page.locator("figure svg").count() == 1
    for text in (page.locator("main").text_content(), repr(report)):
        assert "also change which prompt a reply answers" in text
        assert "Tool calls are not scored" in text


@pytest.mark.slow
def test_a_real_model_against_one_plain_pass_for_each_reply(small_model):
    texts = [
        "My cat is called Juniper.",
        "What a nice name!",
        "What is she called?",
        "She is called Juniper.",
    ]
    found = ao.measure_history([chat(*texts, system="Chat.")], small_model.fresh(), "last_turn").to_dict()
    tokenizer = transformers.AutoTokenizer.from_pretrained(SMALL_MODEL)
    network = transformers.AutoModelForCausalLM.from_pretrained(SMALL_MODEL, dtype=torch.float32)
    messages = [{"role": m.role, "content": m.content} for m in chat(*texts, system="Chat.").messages]
    nll = tokens = plain_tokens = 0
    for end in (2, 4):
        start = tokenizer.apply_chat_template(messages[:end], tokenize=False, add_generation_prompt=True)
        ids, given = tokenizer.encode(start + texts[end - 1]), len(tokenizer.encode(start))
        with torch.no_grad():
            logprobs = network(torch.tensor([ids])).logits[0].log_softmax(-1)
        nll -= sum(logprobs[k - 1, ids[k]].item() for k in range(given, len(ids)))
        tokens, plain_tokens = tokens + len(ids) - given, plain_tokens + len(ids)
    assert (found["tokens"], found["perplexity"]) == (tokens, pytest.approx(math.exp(nll / tokens), rel=1e-4))
    assert found["mutators"]["last_turn"]["relative_rise"] > 0.5
    assert found["tokens_computed"] < plain_tokens
