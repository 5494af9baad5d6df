from contextlib import ExitStack

import httpx
import pytest

from tests.support.provider import Provider, proxy_for
from tests.support.serving import listening


@pytest.fixture(scope="package")
def _servers():
    """Starting and stopping a server takes longer than most of these tests, so they are shared."""
    provider, proxies = Provider(), {}
    with ExitStack() as stack:
        provider.url = stack.enter_context(listening(provider))

        def proxy(path="/v1", **settings):
            key = (path, *sorted(settings.items()))
            if key not in proxies:
                url = stack.enter_context(proxy_for(provider.url + path, **settings))
                proxies[key] = stack.enter_context(httpx.Client(base_url=url, trust_env=False, timeout=30))
            return proxies[key]

        yield provider, proxy


@pytest.fixture
def provider(_servers):
    _servers[0].__init__()
    return _servers[0]


@pytest.fixture
def proxy(_servers, provider):
    """Gives an HTTP client of a proxy with these settings, before `provider`."""
    return _servers[1]
