"""Turns messages into tokens with a model's own chat template."""

import json
import sys
import time
from pathlib import Path
from typing import NoReturn

from jinja2 import TemplateError
from jinja2.sandbox import ImmutableSandboxedEnvironment
from tokenizers import Tokenizer

# A "role" and its "content".
Message = dict[str, str]


def raise_exception(message: str) -> NoReturn:
    raise TemplateError(message)


class Template:
    def __init__(self, folder: Path) -> None:
        self.tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        config = json.loads((folder / "tokenizer_config.json").read_text())
        file = folder / "chat_template.jinja"
        source = file.read_text() if file.exists() else config.get("chat_template")
        if not source:
            sys.exit("error: the model has no chat template; look for its Instruct variant")
        # What transformers offers a template.
        names = {name: text for name, text in config.items() if name.endswith("_token") and text}
        names |= {"raise_exception": raise_exception, "strftime_now": time.strftime}
        jinja = ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
        )
        self.template = jinja.from_string(source, names)

    def prompt(self, messages: list[Message]) -> list[int]:
        """Ends where the assistant's reply begins."""
        try:
            text = self.template.render(messages=messages, add_generation_prompt=True)
        except TemplateError as error:
            sys.exit(f"error: the model's chat template says: {error}")
        return list(self.tokenizer.encode(text, add_special_tokens=False).ids)
