"""Keys, bounds, and clients or providers that go away."""

import gzip
import http.client
import json
import logging
import socket
from contextlib import contextmanager

import httpx
import pytest
from starlette.responses import Response, StreamingResponse

from tests.support.provider import CHAT, MESSAGES, Say, proxy_for, request_for
from tests.support.serving import MAX_BODY, wait_for

BODY = request_for(CHAT, "cab")
OWN, THEIRS = "proxy-secret-1", "sk-provider-secret"


@pytest.mark.parametrize("headers", [{}, {"authorization": f"Bearer {THEIRS}"}, {"x-anyorder-key": b"\xff"}])
@pytest.mark.parametrize("route", [CHAT, "/v1/files"])
def test_without_the_proxys_key_nothing_goes_on(proxy, provider, route, headers):
    reply = proxy(key=OWN).post(route, json=BODY, headers=headers)
    assert (reply.status_code, provider.seen) == (401, [])
    assert "X-AnyOrder-Key" in reply.json()["error"]["message"]


@pytest.mark.parametrize(
    ("provider_key", "sent", "received"),
    [
        (None, {"x-anyorder-key": OWN, "x-api-key": THEIRS}, {"x-api-key": THEIRS}),
        (None, {"authorization": f"Bearer {OWN}"}, {}),
        (THEIRS, {"authorization": f"Bearer {OWN}"}, {"authorization": f"Bearer {THEIRS}"}),
        (THEIRS, {"x-api-key": OWN}, {"x-api-key": THEIRS}),
    ],
)
def test_the_proxys_key_never_reaches_the_provider(proxy, provider, provider_key, sent, received):
    assert proxy(key=OWN, provider_key=provider_key).post(CHAT, json=BODY, headers=sent).is_success
    assert {name: value for name, value in provider.seen[0].headers.items() if "secret" in value} == received


QUOTING = json.dumps({"error": {"message": f"Incorrect API key: {THEIRS}."}}).encode()
ECHOES = {
    "an error": lambda: Response(QUOTING, 401, {"www-authenticate": f"Bearer error={THEIRS}"}),
    "a packed error": lambda: Response(gzip.compress(QUOTING), 403, {"content-encoding": "gzip"}),
    "a stream, byte by byte": lambda: StreamingResponse(bytes([each]) for each in QUOTING),
}


@pytest.mark.parametrize("echo", ECHOES)
@pytest.mark.parametrize(("route", "orders"), [(CHAT, 1), (CHAT, 4), ("/v1/embeddings", 1)])
def test_the_providers_key_never_comes_back(proxy, provider, echo, route, orders):
    provider.answer = lambda seen: ECHOES[echo]()
    client = proxy(key=OWN, provider_key=THEIRS, orders=orders)
    reply = client.post(route, json=BODY, headers={"authorization": f"Bearer {OWN}"})
    assert reply.status_code == ECHOES[echo]().status_code
    assert reply.json()["error"]["message"] == f"Incorrect API key: {'*' * len(THEIRS)}."
    assert THEIRS not in str(reply.headers.raw)


def test_a_key_reaches_no_log_no_error_and_no_http_proxy(provider, monkeypatch, caplog, capfd):
    caplog.set_level(logging.DEBUG)
    monkeypatch.setenv("HTTP_PROXY", provider.url)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with proxy_for(f"http://127.0.0.1:{closed.getsockname()[1]}") as url:
            status, body = ask(url, f"{CHAT}?key={THEIRS}", {"x-api-key": THEIRS})
    assert (status, provider.seen) == (502, [])
    assert "Cannot reach" in json.loads(body)["error"]["message"]
    assert THEIRS not in body + caplog.text + "".join(capfd.readouterr())


@contextmanager
def opened(url, target=CHAT, headers=None, body=BODY):
    """Unlike httpx, this sends a path as it is written, and logs nothing."""
    connection = http.client.HTTPConnection(httpx.URL(url).netloc.decode(), timeout=20)
    try:
        connection.request("POST", target, body and json.dumps(body), headers or {})
        yield connection
    finally:
        connection.close()


def ask(*arguments, **keywords):
    with opened(*arguments, **keywords) as connection, connection.getresponse() as reply:
        return reply.status, reply.read().decode()


def test_a_path_cannot_leave_the_base_url(proxy, provider):
    for target in ("/v1/../admin", "/v1/%2e%2e/admin", f"{provider.url}/admin"):
        assert ask(proxy("/v1beta/openai/").base_url, target)[0] == 400
    assert provider.seen == []


def test_a_body_is_bounded_as_declared_as_sent_and_as_unpacked(proxy, provider):
    declared = ask(proxy().base_url, headers={"content-length": str(MAX_BODY + 1)}, body=None)
    sent = proxy().post(CHAT, content=iter([b" " * 2**20] * 33))
    unpacked = proxy().post(
        CHAT, content=gzip.compress(b" " * (MAX_BODY + 1), 1), headers={"content-encoding": "gzip"}
    )
    assert (declared[0], sent.status_code, unpacked.status_code, provider.seen) == (413, 413, 413, [])


def test_a_body_that_stalls_is_given_up(proxy, monkeypatch):
    monkeypatch.setattr("anyorder.server.bodies.BODY_TIMEOUT", 0.05)
    assert ask(proxy().base_url, headers={"content-length": "9"}, body=None)[0] == 408


def test_a_reply_that_is_held_for_a_vote_is_bounded(proxy, provider, monkeypatch):
    monkeypatch.setattr("anyorder.server.proxy.voting.MAX_BODY", 1000)
    provider.answer = lambda seen: Response(b" " * 1001)
    assert proxy(orders=4).post(CHAT, json=BODY).status_code == 502


class Hanging:
    """A reply that never ends, and counts the connections that are still open."""

    def __init__(self, *, starts):
        self.starts, self.open = starts, 0

    async def __call__(self, scope, receive, send):
        self.open += 1
        if self.starts:
            await send({"type": "http.response.start", "status": 200})
        await receive()
        self.open -= 1


@pytest.mark.parametrize("starts", [False, True])
@pytest.mark.parametrize(("route", "orders"), [(CHAT, 1), (CHAT, 4), ("/v1/files", 1)])
def test_a_client_that_leaves_stops_its_calls(proxy, provider, route, orders, starts):
    hanging = Hanging(starts=starts)
    disagreeing = [Say(["a"]), Say(["b"])] if orders > 1 else []
    provider.answer = lambda seen: disagreeing.pop() if disagreeing else hanging
    with opened(proxy(orders=orders).base_url, route):
        wait_for(lambda: hanging.open == (2 if orders > 1 else 1))
    wait_for(lambda: hanging.open == 0)


@pytest.mark.parametrize("bound", ["queue", "memory"])
def test_more_than_it_can_hold_is_turned_away_until_there_is_room(proxy, provider, monkeypatch, bound):
    client, hanging = proxy(queue=1) if bound == "queue" else proxy(), Hanging(starts=False)
    if bound == "memory":
        monkeypatch.setattr("anyorder.server.proxy.app.MAX_HELD", len(json.dumps(BODY)) + 10)
    provider.answer = lambda seen: hanging if len(provider.seen) == 1 else Say()
    with opened(client.base_url):
        wait_for(lambda: hanging.open)
        reply = client.post(MESSAGES, json=BODY)
        assert (reply.status_code, reply.json()["error"]["type"]) == (529, "overloaded_error")
    wait_for(lambda: client.post(CHAT, json=BODY).is_success)
