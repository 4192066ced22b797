"""A prompt and its settings as a curl command and as Python."""

import json
import shlex
from typing import Any

from engine import Settings
from engine.uses.use import Use
from mercury_ui.api.schema import FORMATS, SHARED_FIELDS
from mercury_ui.server.access import KEY_VARIABLE


def _fields(use: Use, prompt: str, settings: Settings) -> tuple[dict[str, Any], dict[str, Any]]:
    """OpenAI's own parameters, and ours where they differ from the defaults."""
    turns = [("system", settings.system)] if settings.system else []
    standard = {
        "model": use.model_name,
        "messages": [{"role": role, "content": text} for role, text in [*turns, ("user", prompt)]],
        **({} if use.limits.has_fixed_length else {"max_tokens": settings.max_tokens}),
        "temperature": settings.creativity,
        "seed": settings.seed,
    }
    ours: dict[str, Any] = {"diffusion_steps": settings.steps_per_block}
    for name in SHARED_FIELDS:
        value = getattr(settings, name)
        if name != "creativity" and value != getattr(use.limits.defaults, name):
            ours[name] = value
    return standard, ours | ({} if settings.mode == "chat" else {"format": FORMATS[settings.mode]})


def curl_command(origin: str, use: Use, prompt: str, settings: Settings) -> str:
    """The call, for a shell."""
    standard, ours = _fields(use, prompt, settings)
    lines = (
        f"  {json.dumps(name)}: {json.dumps(value, ensure_ascii=False)}"
        for name, value in (standard | ours).items()
    )
    body = "{\n" + ",\n".join(lines) + "\n}"
    return " \\\n  ".join(
        [
            f"curl {shlex.quote(f'{origin}/v1/chat/completions')}",
            f'-H "Authorization: Bearer ${KEY_VARIABLE}"',
            "-H 'Content-Type: application/json'",
            f"--data-raw {shlex.quote(body)}",
        ]
    )


def python_snippet(origin: str, use: Use, prompt: str, settings: Settings) -> str:
    """The call, with OpenAI's client."""
    standard, ours = _fields(use, prompt, settings)
    arguments = "".join(f"    {k}={v!r},\n" for k, v in (standard | {"extra_body": ours}).items())
    return (
        "import os\nfrom openai import OpenAI\n\n"
        f"key = os.environ.get({KEY_VARIABLE!r}, 'none')\n"
        f"client = OpenAI(base_url={f'{origin}/v1'!r}, api_key=key)\n"
        f"reply = client.chat.completions.create(\n{arguments})\n"
        "print(reply.choices[0].message.content)"
    )
