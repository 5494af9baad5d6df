"""Who may use the proxy, and which key goes on to the provider."""

from dataclasses import dataclass, field

from anyorder.server.bodies import Rejected
from anyorder.server.clients import KEY_VARIABLE, key_matches
from anyorder.server.proxy.headers import RawHeaders

_OWN_HEADER = b"x-anyorder-key"
_KEY_HEADERS = (_OWN_HEADER, b"authorization", b"x-api-key", b"api-key")


@dataclass(frozen=True)
class Keys:
    own: str | None = field(default=None, repr=False)
    provider: str | None = field(default=None, repr=False)  # takes the place of `own`, if a client sends that

    def _is_own(self, name: bytes, value: bytes) -> bool:
        if not self.own or name not in _KEY_HEADERS:
            return False
        given = value.decode(errors="replace")
        if name == b"authorization" and given[:7].lower() == "bearer ":
            given = given[7:]
        return key_matches(given.strip(), self.own)

    def admit(self, headers: RawHeaders) -> RawHeaders:
        """The headers for the provider, which never hold the proxy's own key."""
        carriers = {name for name, value in headers if self._is_own(name, value)}
        if self.own and not carriers:
            raise Rejected(
                401,
                f"The proxy's key ({KEY_VARIABLE}) is missing or wrong. "
                "Send it in the header X-AnyOrder-Key, or as the API key.",
            )
        kept = [(name, value) for name, value in headers if name not in carriers and name != _OWN_HEADER]
        if self.provider:
            for name in sorted(carriers - {_OWN_HEADER}):
                scheme = "Bearer " if name == b"authorization" else ""
                kept.append((name, (scheme + self.provider).encode()))
        return kept
