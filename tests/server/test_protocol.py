import gzip
import itertools
import json
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
import typesafe_sdk
import zstandard
from hypothesis import given, settings
from hypothesis import strategies as st

import anyorder as ao
from tests.support.data import Planted, texts
from tests.support.serving import MAX_BODY, Held, served, wait_for

TEAMS = {"post": "Delivery", "pay": None, "tech": {"b": 1, "a": 2}, "None of the above": None}
JSON = {"content-type": "application/json"}


def choice(criteria=TEAMS, **more):
    return {"type": "choice", "instructions": "Who handles it?", "criteria": criteria, **more}


def body(question=None, state="Parcel is late", **more):
    return {"model": "jev-latest", "state": state, "questions": {"q": question or choice()}, **more}


def post(url, content, **headers):
    raw = content if isinstance(content, bytes) else json.dumps(content).encode()
    return httpx.post(f"{url}/v1/systemone", content=raw, headers=JSON | headers, timeout=60, verify=False)


def sdk(url, key="any"):
    return typesafe_sdk.TypeSafeClient(api_key=key, base_url=url, timeout=120)


@pytest.fixture(scope="module")
def url():
    with served(Planted(slope=1.5, tangle=1)) as address:
        yield address


@pytest.mark.slow
def test_the_sdk_gets_the_same_probabilities_for_every_key_order_from_a_real_model(small_model):
    with served(small_model) as address, sdk(address) as client:
        orders = itertools.permutations(list(TEAMS.items())[:3])
        replies = [client.system_one(state="Late", questions={"q": choice(dict(order))}) for order in orders]
    first = replies[0].answers["q"]
    for reply in replies:
        assert reply.answers["q"].probabilities == pytest.approx(first.probabilities, abs=1e-4)
        assert (reply.answers["q"].choice, reply.usage.input_tokens > 50) == (first.choice, True)


@pytest.mark.parametrize(("method", "proof"), [("fast", True), ("ijev", True), ("raw", False)])
def test_every_key_order_with_a_biased_reader(method, proof):
    with served(Planted(slope=1.5, tangle=1), method) as address, sdk(address) as client:
        asked = {str(k): choice(dict(order)) for k, order in enumerate(itertools.permutations(TEAMS.items()))}
        answers = client.system_one(state="s", questions=asked).answers.values()
    assert (len({tuple(sorted(answer.probabilities.items())) for answer in answers}) == 1) == proof


def test_the_three_kinds_and_their_confidences():
    weights = {"Delivery": 9, "pay": 1, "calm": 2, "cross": 7, "furious": 1, "Yes: overdue": 3, "No": 1}
    seen = []

    def reader(listings):
        seen.extend(listings)
        return [[weights[text] for text in texts(listing)] for listing in listings]

    questions = {
        "secret id": choice({"post": "Delivery", "pay": None}),
        "heat": {"type": "score", "instructions": "How upset?", "criteria": ["calm", "cross", "furious"]},
        "late": {"type": "noul", "instructions": "Is it late?", "criteria": {"true": "overdue"}},
        "one": choice({"only": None}),
        "level": {"type": "score", "criteria": [{"is": "all"}]},
    }
    with served(reader) as address, sdk(address) as client:
        reply = client.system_one(state={"text": "Late"}, questions=questions)
        assert (
            [model.name for model in client.models.list().models] == [reply.model.split("@")[0]] == ["reader"]
        )
    team, heat, late, one, level = reply.answers.values()
    assert (team.choice, team.confidence, team.probabilities["pay"]) == (
        "post",
        *map(pytest.approx, (0.8, 0.1)),
    )
    assert (heat.score, heat.confidence, late.noul) == pytest.approx((0.9, 0.55, 0.75))
    assert list(heat.legend.values()) == ["calm", "cross", "furious"]
    assert (one.probabilities, one.confidence, level.score, level.confidence) == ({"only": 1}, 1, 0, 1)
    assert reply.request_id
    shown = {texts(listing) for listing in seen}
    assert {order for order in shown if "calm" in order} == {
        ("calm", "cross", "furious"),
        ("furious", "cross", "calm"),
    }
    assert {order for order in shown if "No" in order} == {("Yes: overdue", "No"), ("No", "Yes: overdue")}
    assert not any("secret" in listing.state + listing.criterion.question for listing in seen)


def test_255_options_and_odd_names(url):
    criteria = dict.fromkeys(["", " ", "a ", "a", *map(str, range(251))])
    answer = post(url, body(choice(criteria))).json()["answers"]["q"]
    assert list(answer["probabilities"]) == list(criteria)
    assert sum(answer["probabilities"].values()) == pytest.approx(1)


@pytest.mark.parametrize(("encoding", "pack"), [("gzip", gzip.compress), ("zstd", zstandard.compress)])
def test_packed_bodies_under_a_cap(url, encoding, pack):
    headers, raw = {"content-encoding": encoding}, json.dumps(body()).encode()
    assert post(url, pack(raw), **headers).json() == post(url, raw).json()
    assert post(url, pack(raw[:9]) + pack(raw[9:]), **headers).status_code == 200
    assert post(url, pack(b" " * MAX_BODY + raw), **headers).status_code == 413
    assert post(url, raw, **headers).status_code == 400


def nested(levels):
    return json.loads("[" * levels + "]" * levels)


BAD = {
    "256 options": (body(choice(dict.fromkeys(map(str, range(256))))), 400),
    "no options": (body(choice({})), 400),
    "11 levels": (body({"type": "score", "criteria": ["x"] * 11}), 400),
    "deep": (body(state=nested(64)), 400),
    "very deep": (b"[" * 100_000, 400),
    "NaN": (body(state=[float("nan")]), 400),
    "huge number": (json.dumps(body(state=[1])).replace("[1]", "[1e999]").encode(), 400),
    "surrogate": (body(state="\ud800"), 400),
    "BOM": (b"\xef\xbb\xbf" + json.dumps(body()).encode(), 400),
    "not UTF-8": (b'"\xff"', 400),
    "a key twice": (json.dumps(body()).replace('"pay"', '"post"').encode(), 400),
    "not JSON": (b"{", 422),
    "no state": ({"model": "m", "questions": {"q": choice()}}, 422),
    "no questions": (body() | {"questions": {}}, 422),
    "a number": (body(state=3), 422),
    "a box": (body({"type": "box"}), 422),
    "an image": (body(assets={"a": {"data_base64": "AA=="}}), 422),
}


@pytest.mark.parametrize("name", BAD)
def test_bad_requests(url, name):
    content, status = BAD[name]
    reply = post(url, content)
    assert (reply.status_code, "x-typesafe-request-id" in reply.headers) == (status, True)
    detail = reply.json()["detail"]
    assert isinstance(detail, str) if status == 400 else set(detail[0]) == {"loc", "msg", "type"}


def test_limits_and_media_types(url):
    assert post(url, body(state=nested(63))).status_code == 200
    assert post(url, body(state="word " * 40_000)).json()["detail"]["error_type"] == "max_tokens_exceeded"
    crowded = body() | {"questions": dict.fromkeys(range(64_000))}
    assert post(url, crowded).json()["detail"]["error_type"] == "max_tokens_exceeded"
    assert post(url, body(), **{"content-encoding": "br"}).status_code == 415
    assert post(url, body(), **{"content-type": "text/plain"}).status_code == 415


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
    max_leaves=6,
)


@settings(max_examples=150)
@given(st.sampled_from(["choice", "score", "noul"]), VALUES, VALUES, st.text(max_size=3) | VALUES)
@pytest.mark.slow
def test_no_body_fails_the_server(url, kind, criteria, instructions, state):
    question = {"type": kind, "criteria": criteria, "instructions": instructions}
    assert post(url, body(question, state)).status_code in (200, 400, 422)


def test_a_key_guards_all_but_health():
    with served(Planted(), api_key="right") as address:
        with sdk(address, "wrong") as client, pytest.raises(typesafe_sdk.TypeSafeAuthenticationError):
            client.system_one(state="s", questions={"q": choice()})
        assert post(address, body()).status_code == httpx.get(f"{address}/v1/models").status_code == 401
        assert post(address, body(), authorization="Bearer right").status_code == 200
        assert httpx.get(f"{address}/health").json() == {"status": "ok", "queued": 0}


@pytest.mark.slow
def test_the_openapi_description_and_its_page(url, tmp_path, browse):
    described = httpx.get(f"{url}/openapi.json").json()
    assert "requestBody" in described["paths"]["/v1/systemone"]["post"]
    named = {part.split('"')[0] for part in json.dumps(described).split("#/components/schemas/")[1:]}
    assert named <= set(described["components"]["schemas"])
    (tmp_path / "docs.html").write_text(httpx.get(f"{url}/docs").text)
    assert "POST /v1/systemone" in browse(tmp_path / "docs.html", 360).inner_text("main")


def queued(address):
    return httpx.get(f"{address}/health", verify=False).json()["queued"]


def test_waiting_requests_are_one_batch_the_queue_is_bounded_and_faults_stay_apart():
    reader, states = Held(), ["a", "long", "b", "crash", "c"]
    with served(reader, "sorted", queue=6) as address, ThreadPoolExecutor(9) as pool:
        first = pool.submit(post, address, body(state="first"))
        assert reader.entered.wait(60)
        rest = []
        for state in states:
            rest.append(pool.submit(post, address, body(state=state)))
            wait_for(lambda: queued(address) == 1 + len(rest))
        refused = post(address, body(state="one too many"))
        assert (refused.status_code, refused.headers["retry-after"]) == (529, "1")
        reader.go.set()
        assert [each.result().status_code for each in (first, *rest)] == [200, 200, 400, 200, 500, 200]
        assert rest[1].result().json()["detail"]["error_type"] == "max_tokens_exceeded"
        assert rest[2].result().json() == post(address, body(state="b")).json()

        reader.go.clear(), reader.entered.clear(), reader.batches.clear()
        asked = [pool.submit(post, address, body(state="0"))]
        assert reader.entered.wait(60)
        asked += [pool.submit(post, address, body(state=str(k))) for k in range(1, 6)]
        wait_for(lambda: queued(address) == 6)
        reader.go.set()
        assert [each.result().status_code for each in asked] == [200] * 6
        assert list(map(len, reader.batches)) == [1, 5]


def give_up(address, state):
    with pytest.raises(httpx.ReadTimeout):
        httpx.post(f"{address}/v1/systemone", json=body(state=state), timeout=httpx.Timeout(9, read=0.5))


def test_a_client_that_gives_up_and_asks_again_is_merged_and_one_that_left_costs_nothing():
    reader = Held()
    with served(reader, "sorted") as address, ThreadPoolExecutor(4) as pool:
        give_up(address, "again")
        again = [pool.submit(post, address, body(state="again")) for _ in range(3)]
        give_up(address, "gone")
        wait_for(lambda: queued(address) == 1)
        reader.go.set()
        assert len({each.result().text for each in again}) == 1
    assert [listing.state for listing in reader.seen] == ["again"]


def test_as_a_proxy_it_makes_another_server_order_proof(stand_in):
    upstream = ao.load_model("systemone:m", base_url=stand_in.url, cache=False)
    score = {"type": "score", "criteria": ["low", "high"]}
    with served(upstream, "ijev") as address, sdk(address) as client:
        found = []
        for order in list(itertools.permutations(TEAMS.items()))[::5]:
            stand_in.requests.clear()
            asked = {"q": choice(dict(order)), "s": score}
            found.append(
                client.system_one(state={"text": "Late"}, questions=asked).answers["q"].probabilities
            )
        assert all(each == found[0] for each in found)
        first = stand_in.bodies("/systemone")[0]
        assert first["state"] == '{"text": "Late"}'
        assert len({tuple(q["criteria"]) for q in first["questions"].values()}) == 5
        stand_in.script = [(503, "down", {})] * 6
        assert post(address, body()).status_code == 503


def test_missing_labels_are_counted_and_no_answer_is_made_up():
    def reader(listings):
        return [ao.Read((1, 1), missing=(0, 1) if listing.state == "lost" else (0,)) for listing in listings]

    with served(reader) as address:
        assert post(address, body({"type": "noul"})).json()["usage"]["reads_with_missing_labels"] == 2
        assert post(address, body({"type": "noul"}, "lost")).status_code == 500


def test_a_score_from_a_model_that_only_writes_is_the_level_that_it_names():
    question = {"type": "score", "criteria": ["calm", "uneasy", "cross", "angry", "furious"]}
    with served(ao.chat_model(lambda messages: "ANSWER: furious")) as address:
        answer = post(address, body(question)).json()["answers"]["q"]
    assert (answer["score"], answer["probabilities"]["4"]) == (4, pytest.approx(2.2 / 3))


def test_the_model_in_a_reply_changes_with_the_method(url):
    with served(Planted(), "ijev") as other:
        assert post(url, body()).json()["model"] != post(other, body()).json()["model"]


def test_our_server_is_a_back_end_for_our_reader(url):
    model = ao.load_model("systemone:any", base_url=url, cache=False)
    answers = [ao.Decider(model, "raw").choose("Who?", order) for order in (["x", "y", "z"], ["z", "x", "y"])]
    assert answers[0].probabilities == pytest.approx(answers[1].probabilities)
