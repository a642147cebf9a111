"""The shims of 0.1.0 don't say which host they are in, so their headers have to tell."""

from collections.abc import Mapping


def host_of_a_hook(headers: Mapping[str, str]) -> str:
    return headers.get("X-Hook", "").partition(" ")[0]


def host_of_a_lender(headers: Mapping[str, str]) -> str:
    """Hermes's shim names no content type, and OpenClaw's no encoding. Any other lends to turns with no host."""
    if "Content-Type" not in headers:
        return "hermes"
    return "" if "Accept-Encoding" in headers else "openclaw"
