"""tests/stored holds a sample of each format as it was released. None may ever be written again."""

import json
import pickle
import shutil
import sys
from importlib.metadata import version
from pathlib import Path

import pytest

import anyorder as ao
from anyorder.models.cache.identity import Identity
from anyorder.models.cache.store import Store
from anyorder.models.model import Model
from anyorder.models.protocol import Capabilities
from anyorder.models.reply import Reply
from anyorder.models.request import Request
from tests.support import pickles, stored_0_2, stored_0_3
from tests.support.asking import at_once, continued, labelled
from tests.support.backends import StubBackend
from tests.support.chats import PlantedModel, chat, chats, needs_history, said
from tests.support.data import SMALL_MODEL, Planted, rows
from tests.support.subsets import missing_from
from tests.support.writers import SHAPES, planted

STORED = Path(__file__).with_name("stored")
THIRD = STORED / "0.3.0"
OPTIONS = (
    ao.Option("pay", "=Billing"),
    ao.Option("post", "Delivery, café"),
    ao.Option("rest", "Other", True),
)
DECISIONS = [
    ao.Decision(
        "t1", "Charged\ntwice", ao.Criterion("queue", "Which?", OPTIONS), "pay", "g", {"n": [1], "s": "x"}
    ),
    ao.Decision("t2", "", ao.Criterion("scale", "How much?", OPTIONS[:2], True)),
]
EPISODE = chat("Hi\tthere", "Hello", "A | B?", "B.", system="Be brief.")


@pytest.mark.parametrize("ending", ["jsonl", "json", "csv", "tsv", "xlsx", "parquet"])
def test_decisions(ending):
    assert ao.load_decisions(STORED / f"decisions.{ending}") == DECISIONS


@pytest.mark.parametrize("name", ["messages.jsonl", "sharegpt.json", "parlai.txt"])
def test_episodes(name):
    [episode] = ao.load_episodes(STORED / name)
    assert (said(episode), len(episode.context)) == (said(EPISODE), 1)


def test_a_prior():
    [menu] = json.loads((STORED / "prior.json").read_text())["menus"]

    def Planted(rows):  # the name that it was saved under
        return [[1, 1]] * len(rows)

    decider = ao.Decider(Planted, "cyclic", prior=STORED / "prior.json")
    found = decider.choose("Which?", ["post", "pay"]).probabilities
    assert found["post"] / found["pay"] == pytest.approx((menu["prior"][0] / menu["prior"][1]) ** 0.75)


def test_a_policy(stand_in):
    """It has a prior, a calibration, a threshold and a stopping rule. The stand-in goes by every byte."""
    settings = {"max_tokens": 500, "extra_body": {"top_p": 0.9}}
    model = ao.load_model("openai:m", base_url=stand_in.url, cache=False, **settings)
    router = ao.Decider.load(STORED / "policy" / "policy.json", model)
    for then in read(STORED / "policy" / "answers.jsonl"):
        now = router.choose(state=then["id"])
        assert (now.choice, now.reads) == (then["choice"], then["reads"])
        assert now.probabilities == pytest.approx(then["probabilities"])


def test_a_comparison_loads_and_is_saved_again(tmp_path):
    ao.load_positions(STORED / "results" / "positions.json").save(tmp_path)
    assert (
        ao.load_positions(tmp_path).to_dict()["models"] == read(STORED / "results/positions.json")["models"]
    )


def test_a_taxonomy():
    saved = json.loads((STORED / "positions" / "taxonomy_planted.json").read_text())
    report = ao.load_positions(STORED / "positions")
    assert report.to_dict()["models"] == {"planted": saved}
    assert saved["tasks"]["needle"]["verdict"] in report.to_html()


@pytest.mark.parametrize(
    ("folder", "count"), [(STORED, 21), (STORED / "0.2.0", 3), (THIRD, 6)], ids=["0.1.0", "0.2.0", "0.3.0"]
)
def test_pickles_of_plain_data_open_whole(folder, count):
    loaded, held = pickles.plain_data(folder / "objects.pickle"), read(folder / "objects.json")
    assert len(loaded) == count
    for name, value in loaded.items():
        assert type(value).__name__ == name
        assert missing_from(json.loads(json.dumps(pickles.view(value))), held[name]) == [], name
        assert repr(value)


@pytest.mark.filterwarnings("ignore::anyorder.AnyOrderWarning")
def test_a_report_can_be_passed_to_another_process():
    history = ao.measure_history(chats(2), PlantedModel(needs_history), "last_turn")
    for report in [*stored_0_2.reports().values(), history]:
        copy = pickle.loads(pickle.dumps(report))
        assert (type(copy), copy.to_dict(), repr(copy)) == (type(report), report.to_dict(), repr(report))
        assert "</html>" in copy.to_html()


def test_a_model_can_be_passed_to_another_process(stand_in):
    model = ao.load_model("openai:m", base_url=stand_in.url, cache=False)
    copy = pickle.loads(pickle.dumps(model))
    assert ao.Decider(copy, "raw").decide(rows(3)) == ao.Decider(model, "raw").decide(rows(3))


def cached_values():
    prompts = [Request.of("user", "system", prefill="reply", history=[("user", "earlier")])]
    gone = StubBackend("stored")  # any request that reaches it fails
    gone.capabilities = Capabilities(logprobs=True, scores_text=True)
    gone.identity = Identity(Store("stored"), "fingerprint")
    cached = Model(gone)
    return cached.send(labelled(prompts, "AB") + continued(prompts, ["a text"]) + at_once(prompts, 3, "x"))


CACHED = [
    Reply(input_tokens=9, logprobs=(-1.0, -2.0), lengths=(1, 1), missing=(1,)),
    Reply(input_tokens=9, logprobs=(-3.0,), lengths=(2,)),
    Reply("x", input_tokens=9, logprobs=(-0.5,)),
]


def test_the_cache(tmp_path, monkeypatch):
    shutil.copy(STORED / "cache-1.sqlite", tmp_path)
    monkeypatch.setenv("ANYORDER_CACHE_DIR", str(tmp_path))
    assert cached_values() == CACHED


def test_an_upgrade_does_not_change_a_servers_part_of_the_cache(stand_in):
    assert ao.load_model("ollama:m", base_url=stand_in.url, cache=False).backend.fingerprint == (
        "(ModelInfo(name='ollama:m', precision='Q4', device=None, revision='m-1', engine='ollama', "
        f"endpoint='{stand_in.url}'), 1, ['0.24.0'])"
    )


@pytest.mark.slow
def test_an_upgrade_does_not_change_a_local_models_part_of_the_cache(small_model):
    import torch

    assert small_model.identity.fingerprint == (
        f"(ModelInfo(name='{SMALL_MODEL}', precision='float32', device='cpu', "
        f"revision='{small_model.info.revision}', engine='trie', endpoint=None), "
        f"'0.1.0', '{torch.__version__}', '{version('transformers')}')"
    )


def write_results(cli, plant, monkeypatch):
    """Every result that programs read, into the current folder."""
    ao.evaluate(rows(2, 2), Planted(slope=1), ["raw", "ijev"], shuffles=1).save(".")
    ao.audit(lambda items: items[0], [1, 2, 3], outputs=ao.Invariant()).save(".")
    ao.measure_history(chats(2), PlantedModel(needs_history), "last_turn").save(".")
    model = planted(SHAPES["recency"])
    ao.measure_positions(model, "needle", num_examples=2, positions=3, lengths=60).save(".")
    monkeypatch.setenv("ANYORDER_CACHE_DIR", "no cache")
    Path("cache.json").write_text(cli("cache", "--json").out)
    plant(Planted())
    for name, command in {
        "answers.jsonl": "decide --model m",
        "inspection.json": "inspect --json",
        "dry_run.json": "evaluate --model m --dry-run --json",
    }.items():
        Path(name).write_text(cli(*command.split(), STORED / "decisions.jsonl").out, "utf-8")


def shape(value, at=""):
    """Every key, with the kind of its value."""
    if isinstance(value, dict) and not at.endswith("versions"):
        return set().union({at}, *(shape(inner, f"{at}/{key}") for key, inner in value.items()))
    if isinstance(value, list):
        return set().union({f"{at}[]"}, *(shape(inner, f"{at}[]") for inner in value))
    return {f"{at}: {type(value).__name__}"}


def read(path):
    text = path.read_text("utf-8")
    return list(map(json.loads, text.splitlines())) if path.suffix == ".jsonl" else json.loads(text)


@pytest.mark.slow
def test_results_keep_every_key(cli, plant, monkeypatch, blank_charts):
    write_results(cli, plant, monkeypatch)
    samples = sorted((STORED / "results").iterdir())
    lost = {sample.name: shape(read(sample)) - shape(read(Path(sample.name))) for sample in samples}
    assert (len(samples), {name: keys for name, keys in lost.items() if keys}) == (10, {})


@pytest.mark.filterwarnings("ignore::anyorder.AnyOrderWarning")
@pytest.mark.slow
def test_results_keep_every_key_of_the_second_release(tmp_path, monkeypatch, blank_charts):
    monkeypatch.chdir(tmp_path)
    stored_0_2.write_results(tmp_path)
    samples = sorted((STORED / "0.2.0").glob("*/*.json*"))
    names = [sample.relative_to(STORED / "0.2.0") for sample in samples]
    lost = {
        name: shape(read(sample)) - shape(read(name)) for name, sample in zip(names, samples, strict=True)
    }
    assert (len(samples), {name: keys for name, keys in lost.items() if keys}) == (12, {})
    saved = read(STORED / "0.2.0" / "positions" / "positions.json")
    assert ao.load_positions(STORED / "0.2.0" / "positions").to_dict()["models"] == saved["models"]
    fresh = Path("positions", "positions.json")
    then, now = (each["models"]["planted"]["tasks"]["needle"] for each in (saved, read(fresh)))
    assert now["verdict"] == "no position bias found; these examples rule out no gap"
    for key in ("accuracies", "classification", "bias_at_most"):
        assert now[key] == then[key]


@pytest.mark.filterwarnings("ignore::anyorder.AnyOrderWarning")
def test_a_cached_reply_of_the_second_release(tmp_path, monkeypatch):
    shutil.copy(STORED / "0.2.0" / "cache-1.sqlite", tmp_path)
    monkeypatch.setenv("ANYORDER_CACHE_DIR", str(tmp_path))
    assert stored_0_2.cached_choice("ANSWER: A") == "b"  # the stored reply was B


@pytest.mark.filterwarnings("ignore::anyorder.AnyOrderWarning")
def test_results_of_the_third_release_keep_every_key_and_can_be_compared(tmp_path, blank_charts):
    stored_0_3.write_results(tmp_path)
    names = [sample.relative_to(THIRD) for sample in sorted(THIRD.glob("*/*.json*"))]
    lost = {name: shape(read(THIRD / name)) - shape(read(tmp_path / name)) for name in names}
    assert (len(names), {name: keys for name, keys in lost.items() if keys}) == (14, {})
    for name, cases in {"evaluation": 30, "judge": 3, "scan": 3}.items():
        compared = ao.compare(THIRD / name, tmp_path / name).to_dict()
        assert (compared["cases"], compared["changed"]) == (cases, 0)


@pytest.mark.filterwarnings("ignore:.*is read by the answers that it writes")
def test_policies_of_the_third_release_answer_as_they_did(empty_cache):
    router = ao.Decider.load(THIRD / "evaluation/policy.json", stored_0_3.model(stored_0_3.router))
    for ticket, then in zip(stored_0_3.TICKETS, read(THIRD / "evaluation/rows.jsonl"), strict=True):
        now = router.choose(state=ticket["text"])
        assert (now.choice, now.reads) == (then["policy"]["choice"], then["policy"]["reads"])
        assert now.probabilities == pytest.approx(then["policy"]["probabilities"])
    judge = ao.Judge.load(THIRD / "judge/policy.json", stored_0_3.model(stored_0_3.judge))
    assert judge.compare("Q", "bad", "good").winner == "b"


@pytest.mark.skipif(sys.version_info[:2] != (3, 11), reason="the cache knows a function by its byte code")
@pytest.mark.filterwarnings("ignore::anyorder.AnyOrderWarning")
def test_the_cache_of_the_third_release_serves_every_call(tmp_path, monkeypatch):
    shutil.copy(THIRD / "cache-1.sqlite", tmp_path)
    monkeypatch.setenv("ANYORDER_CACHE_DIR", str(tmp_path))
    usage = ao.scan(stored_0_3.LOG, stored_0_3.model(stored_0_3.agent)).to_dict()["usage"]
    assert usage["calls"] == 0 < usage["cached"]
