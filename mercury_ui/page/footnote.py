"""The line under a player: which model runs, and what its passes cost here."""

from engine.models.catalogue import BUILTIN
from engine.settings import WIDE_LOOKAHEAD
from mercury_ui.host import Host
from mercury_ui.page.messages import message

_SMALL_MODEL = "The built-in model is small (SmolLM2, 360 million parameters), and often wrong."


def footnote(host: Host) -> str:
    model, pace, identity = host.model, host.pace, host.model.identity
    about = _SMALL_MODEL if identity.name == BUILTIN else f"Model: {identity.name}."
    if "verified" not in model.samplers:
        cost = f"A pass takes about {1000 * pace.wide_pass:.0f} ms on this machine"
    else:
        cost = (
            f"Showing {WIDE_LOOKAHEAD} guesses at once takes {1000 * pace.wide_pass:.0f} ms a pass "
            f"on this machine, against {1000 * pace.narrow_pass:.0f} ms with Look-ahead at "
            f"{model.defaults.lookahead}"
        )
    return message(plain=f"{about} {cost} (timed when it loaded).")
