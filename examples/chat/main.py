"""Talks with a language model. Ctrl-C stops a reply, and Ctrl-D ends the conversation."""

import argparse
import json
import readline  # noqa: F401 (gives `input` editing and a history)
import sys
from pathlib import Path

import modelc
import numpy as np
import prepare
from conversation import Conversation
from decoder import Decoder
from template import Template

ROOT = Path(__file__).resolve().parents[2]


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="examples/chat/chat", description=__doc__)
    add = parser.add_argument
    add("model", help="a name on Hugging Face, or a folder with such a model or its ONNX build")
    add("--system", metavar="TEXT", help="the system message; default: the template's")
    add("--context", type=int, default=4096, metavar="N", help="tokens remembered; default: 4096")
    add("--temperature", type=float, default=0.7, metavar="T", help="0 is greedy; default: 0.7")
    add("--threads", type=int, default=0, metavar="N", help="default: all")
    add("--modelc", type=Path, metavar="FILE", help="default: build and use build/bin/modelc")
    options = parser.parse_args()
    if options.context < 1 or options.threads < 0 or not options.temperature >= 0:
        parser.error("--context must be positive, and --threads and --temperature not negative")
    if options.modelc and not options.modelc.is_file():
        parser.error(f"there is no file {options.modelc}")
    return options


def start(options: argparse.Namespace) -> Conversation:
    folder = prepare.built_int4(options.model)
    template = Template(folder)
    config = json.loads((folder / "genai_config.json").read_text())["model"]
    context = min(options.context, config["context_length"])
    if not options.modelc:
        prepare.run_step("Building modelc", ROOT / "tools/dev", "build", "modelc")
    compiler = (options.modelc or ROOT / "build/bin/modelc").absolute()
    library = prepare.compiled(compiler, folder / config["decoder"]["filename"], context)
    decoder = Decoder(modelc.load(library, options.threads), context, options.temperature)
    end_tokens = set(np.ravel(config["eos_token_id"]).tolist())
    return Conversation(decoder, template, end_tokens, options.system)


def main() -> None:
    sys.stdin.reconfigure(errors="replace")  # type: ignore[union-attr]
    try:
        conversation = start(parse_options())
        while True:
            if text := input("> " if sys.stdin.isatty() else "").strip():
                conversation.answer(text)
    except EOFError:
        print()
    except KeyboardInterrupt:
        print()
        sys.exit(130)
    except (OSError, modelc.ModelError) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
