import os
import signal
import socket
import subprocess
import sys

import httpx
import pytest

from tests.support.provider import CHAT, Provider, request_for
from tests.support.serving import listening

WITHOUT_TORCH = "import sys; sys.modules['torch'] = None; from anyorder.cli.main import main; main()"


@pytest.mark.slow
def test_it_serves_without_torch_logs_no_key_and_stops_cleanly():
    provider = Provider()
    keys = {"ANYORDER_API_KEY": "own-secret", "PROVIDER_KEY": "provider-secret"}
    with listening(provider) as base_url:
        flags = f"proxy --base-url {base_url}/v1 --port 0 --orders 2 --api-key-env PROVIDER_KEY".split()
        command = [sys.executable, "-c", WITHOUT_TORCH, *flags]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=os.environ | keys) as proxy:
            try:
                url = proxy.stderr.readline().split()[-1]
                assert url.startswith("http://127.0.0.1:")
                headers = {"authorization": "Bearer own-secret"}
                reply = httpx.post(
                    url + CHAT, json=request_for(CHAT, "cab"), headers=headers, trust_env=False
                )
                proxy.send_signal(signal.SIGTERM)
                assert proxy.wait(60) == 0
                assert proxy.stderr.read().splitlines() == [
                    f"Set OPENAI_BASE_URL={url}/v1 or ANTHROPIC_BASE_URL={url}",
                    "Stopped.",
                ]
            finally:
                proxy.kill()
    assert reply.headers["x-anyorder-calls"] == "2"
    assert [(seen.names, seen.headers["authorization"]) for seen in provider.seen] == [
        (list(names), "Bearer provider-secret") for names in ("abc", "cba")
    ]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--base-url {url} --host 0.0.0.0 --port 0", "ANYORDER_API_KEY"),
        ("--base-url {url} --port {port}", "Cannot listen"),
        ("--base-url {url} --orders 0", "--orders is 0"),
        ("--base-url {url} --queue 0", "--queue is 0"),
        ("--base-url 127.0.0.1:{port}", "not a plain http or https address"),
        ("--base-url http://me:secret@127.0.0.1:{port}", "not a plain http or https address"),
        ("--base-url {url}/v1/chat/completions", "ends with a route"),
        ("--base-url {url} --api-key-env sk-secret", "names is not set"),
        ("--base-url {url} --api-key-env PROVIDER_KEY", "could spend that key"),
    ],
)
def test_refused_before_it_listens(cli, monkeypatch, flags, message):
    monkeypatch.setenv("PROVIDER_KEY", "secret")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        done = cli("proxy", *flags.format(url=f"http://127.0.0.1:{port}", port=port).split())
    assert (done.code, message in done.err) == (2, True)
    assert "secret@" not in done.err
    assert "sk-secret" not in done.err
