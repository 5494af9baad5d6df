"""The walk itself: what is computed, what is kept, and that neither changes a value."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import anyorder as ao
from anyorder.models.local import hardware
from anyorder.models.local.checkpoint import load_checkpoint
from anyorder.models.local.engine import kernels
from anyorder.models.local.engine.blocks import Blocks
from anyorder.models.local.engine.engines import Forked, Packed, Plain
from anyorder.models.local.engine.model_runner import ModelRunner
from anyorder.models.local.engine.scoring import score_causal
from anyorder.models.local.engine.trie import Query, Trie
from anyorder.models.spelling import exclusive
from tests.support import lettered, tiny

SLOT = 2 * 2 * 2 * 8 * 4  # layers, keys and values, heads, width, bytes
TOKENS = st.lists(st.integers(3, 5), min_size=1, max_size=9)


def query(prompt, continuations=((7,),)):
    return Query(np.array(prompt, dtype=np.int32), tuple(map(tuple, continuations)))


BATCHES = st.lists(st.builds(query, TOKENS, st.lists(TOKENS, min_size=1, max_size=2)), min_size=1, max_size=5)


def open_runner(folder):
    return ModelRunner(
        load_checkpoint(str(folder), dtype=torch.float32, device=torch.device("cpu"), trust=False)[0]
    )


@pytest.fixture(scope="module")
def llama(tmp_path_factory):
    folder = tmp_path_factory.mktemp("llama")
    return tiny.save(folder, "llama"), open_runner(folder)


def check(module, engine, queries):
    found = dict(score_causal(engine, dict(enumerate(queries))))
    for index, each in enumerate(queries):
        expected = [tiny.plain_logprob(module, each.prompt.tolist(), list(c)) for c in each.continuations]
        assert found[index] == pytest.approx(expected, abs=1e-4)


def computed(runner, engine, queries):
    before = runner.tokens_computed
    assert len(list(score_causal(engine, dict(enumerate(queries))))) == len(queries)
    return runner.tokens_computed - before


@given(BATCHES)
def test_there_is_one_node_for_each_distinct_prefix(queries):
    sequences = [(*q.prompt.tolist(), *c[:-1]) for q in queries for c in q.continuations]
    trie = Trie(queries)
    prefixes = [tuple(trie.token[trie.path(node)]) for node in range(len(trie))]
    assert prefixes == sorted(
        {sequence[:end] for sequence in sequences for end in range(1, len(sequence) + 1)}
    )
    for a, prefix in enumerate(prefixes):
        assert [b for b, other in enumerate(prefixes) if other[: len(prefix)] == prefix] == [
            *range(a, trie.last[a] + 1)
        ]


@settings(max_examples=40)
@given(
    st.lists(BATCHES, min_size=2, max_size=4),
    st.integers(1, 40),
    st.sampled_from([0, 3, 10, 1000]),
    st.sampled_from([None, 1, 3, 48]),
)
@pytest.mark.slow
def test_any_pack_block_memory_cap_and_history_give_the_plain_values(llama, calls, size, slots, block):
    module, runner = llama
    engine = Packed(runner, size, slots * SLOT, block)
    for queries in calls:
        check(module, engine, queries)
        assert len(engine.kept) <= slots
        assert engine._pool._slots - len(engine._pool._free) == len(engine.kept), "a slot leaked"


@pytest.mark.parametrize("kind", [Plain, Forked])
@settings(max_examples=15)
@given(BATCHES)
def test_the_other_engines_give_the_plain_values(llama, kind, queries):
    module, runner = llama
    check(module, kind(runner), queries)


def test_each_prefix_is_computed_once_and_kept_between_calls(llama):
    _, runner = llama
    engine, start = Packed(runner, 8, 1000 * SLOT), list(range(10, 40))
    assert computed(runner, engine, [query([3])]) == 1
    assert computed(runner, engine, [query([*start, end, 9]) for end in (3, 4, 5)]) == 30 + 3 * 2
    assert computed(runner, engine, [query([*start, 6, 9])]) == 2
    engine.kept.clear()
    assert computed(runner, engine, [query([*start, 6, 9])]) == 32


def test_without_a_cap_to_fill_only_the_current_path_is_held(llama):
    _, runner = llama
    engine = Packed(runner, 8, 0)
    computed(runner, engine, [query([first, *range(10, 29)]) for first in range(3, 100)])
    assert engine._pool._slots <= 20 + 8  # one path, and what one pack adds to it


def test_an_interrupted_walk_spoils_nothing(llama):
    module, runner = llama
    engine, queries = (
        Packed(runner, 4, 1000 * SLOT),
        [query([first, *range(10, 20)]) for first in range(3, 9)],
    )
    check(module, engine, queries[:1])
    scored = score_causal(engine, dict(enumerate(queries)))
    next(scored)
    scored.close()
    check(module, engine, queries)


def test_a_continuation_that_starts_another_does_not_take_its_probability():
    found = exclusive([(1,), (1, 2), (1, 2, 3, 4), (5,), (6,), (6,)], np.log([0.6, 0.5, 0.1, 0.2, 0.2, 0.2]))
    assert np.exp(found) == pytest.approx([0.1, 0.4, 0.1, 0.2, 0.1, 0.1])


def broken(*args):
    raise AttributeError("renamed in a later torch")


@pytest.mark.parametrize("fault", [broken, lambda *args: torch.zeros(1, 3, 48)])
def test_a_private_torch_call_that_breaks_is_not_used(tmp_path, monkeypatch, fault):
    module = tiny.save(tmp_path, "llama")
    monkeypatch.setattr("anyorder.models.local.hardware.prefers_onednn", lambda device: True)
    monkeypatch.setattr(kernels, "_onednn", fault)
    monkeypatch.setattr(kernels, "onednn_works", kernels.onednn_works.__wrapped__)
    runner = open_runner(tmp_path)
    assert not any(isinstance(part, kernels.Prepacked) for part in runner.module.modules())
    check(module, Packed(runner, 8, 0), [query([3, 4, 5]), query([3, 5])])


def test_a_pack_holds_a_bounded_number_of_logits_and_of_kept_prefixes(llama, monkeypatch):
    module, runner = llama
    monkeypatch.setattr("anyorder.models.local.engine.engines._LOGIT_ROWS", 5)
    engine, scored = Packed(runner, 20, 1000 * SLOT, 4), [query([3], [range(10, 30)])]
    assert [len(logits) for _, logits in engine.walk(Trie(scored))] == [5] * 4
    check(module, engine, scored)

    starts = [[first, *range(10, 39)] for first in range(3, 7)]
    check(module, engine, [query([*start, 4]) for start in starts])
    later = [query([*start, 5]) for start in starts]
    assert [len(nodes) for nodes, _ in engine.walk(Trie(later))] == [2, 2]
    check(module, engine, later)


@pytest.mark.parametrize("bias", [0, 40])
@pytest.mark.parametrize("scores_at_once", [1, 2**20])
def test_attention_by_matmul_is_right_also_where_the_keys_have_a_large_bias(
    llama, monkeypatch, bias, scores_at_once
):
    monkeypatch.setattr(hardware, "has_slow_attention", lambda dtype, device: True)
    monkeypatch.setattr(kernels, "_SCORES_AT_ONCE", scores_at_once)
    monkeypatch.setattr(llama[1], "arithmetic", torch.bfloat16)
    torch.manual_seed(0)
    q, k, v = (torch.randn(1, heads, 50, 32) for heads in (4, 2, 2))
    q, k, v = q.bfloat16(), (k + bias * torch.randn(32)).bfloat16(), v.bfloat16()
    found = Blocks(llama[1], np.arange(50), np.full(50, 50), 8).attend(q, k, v, None)
    expected = torch.nn.functional.scaled_dot_product_attention(
        q.double(), k.double(), v.double(), is_causal=True, enable_gqa=True
    )
    assert (found.transpose(1, 2) - expected).abs().max() < 0.03


@pytest.mark.filterwarnings("ignore:Label mass is low")
@pytest.mark.parametrize("tolerance", [None, 0.3])
def test_a_batch_past_the_kept_prefixes_computes_no_passage_twice(
    tmp_path, monkeypatch, blank_charts, tolerance
):
    tiny.save(tmp_path / "model", "llama")
    lettered.read_any_mass(monkeypatch)
    menu = ao.Criterion(
        "way", "Which way?", [ao.Option(way, way) for way in ("north", "south", "east", "west")]
    )
    rows = [ao.Decision(str(k), f"{k} Choose the best option. " * 6, menu) for k in range(30)]

    def load(slots):
        monkeypatch.setattr("anyorder.models.local.model.KEPT_BYTES", slots * SLOT)
        return ao.load_model(str(tmp_path / "model"), dtype="float32", cache=False)

    def decided(slots, rows):
        model = load(slots)
        answers = ao.Decider.load(tmp_path / "out/policy.json", model).decide(rows)
        assert sum(each.reads > 2 for each in answers) > 10, "many rows should come back for more reads"
        return [list(each.probabilities.values()) for each in answers], model.backend.tokens_computed

    ao.evaluate(rows, load(8192), "fast", shuffles=1, fresh=0, tolerance=tolerance).save(tmp_path / "out")
    (whole, least), (narrow, tokens) = decided(8192, rows), decided(700, rows)
    assert np.allclose(narrow, whole, atol=1e-4)
    assert tokens <= 1.2 * least  # an evicted option is computed again, but a passage would double it
    assert decided(700, rows[::-1])[0][::-1] == narrow
