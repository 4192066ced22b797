"""Respells proxy settings that curl accepts, but that would stop Gradio's import inside httpx."""

from collections.abc import MutableMapping


def mend_proxy_settings(environment: MutableMapping[str, str]) -> None:
    """GNOME writes socks:// for socks5://. httpx takes an IPv6 address bare, and no range."""
    for name, value in list(environment.items()):
        if name.lower() == "no_proxy":
            hosts = (host.strip() for host in value.split(","))
            bare = (host.strip("[]") if host.endswith("]") else host for host in hosts)
            environment[name] = ",".join(
                h for h in bare if h.count(":") < 2 or not set(h) & {*"/["}
            )
        elif name.lower() in ("all_proxy", "http_proxy", "https_proxy"):
            environment[name] = value.replace("socks://", "socks5://")
