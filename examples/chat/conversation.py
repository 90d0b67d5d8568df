"""A conversation that streams its replies to the terminal."""

import sys
import time

from decoder import Decoder
from template import Message, Template
from tokenizers.decoders import DecodeStream

# Old turns are dropped until a reply has this share of the context.
REPLY_SHARE = 0.25


def remark(text: str) -> None:
    print(f"[{text}]", file=sys.stderr)


class Conversation:
    def __init__(
        self, decoder: Decoder, template: Template, end_tokens: set[int], system: str | None
    ) -> None:
        self.decoder, self.template, self.end_tokens = decoder, template, end_tokens
        self.opening = [{"role": "system", "content": system}] if system else []
        self.turns: list[Message] = []

    def answer(self, text: str) -> None:
        question = {"role": "user", "content": text}
        if (length := len(self._prompt([question]))) >= self.decoder.context:
            remark(f"that takes {length} tokens, and the context holds {self.decoder.context}")
            return
        self._make_room(question)
        reply = self._stream_reply(self._prompt([*self.turns, question]))
        self.turns += [question, {"role": "assistant", "content": reply}]

    def _prompt(self, turns: list[Message]) -> list[int]:
        return self.template.prompt([*self.opening, *turns])

    def _make_room(self, question: Message) -> None:
        longest = (1 - REPLY_SHARE) * self.decoder.context
        while self.turns and len(self._prompt([*self.turns, question])) > longest:
            del self.turns[:2]
            remark("forgetting the oldest turn, to make room")

    def _stream_reply(self, prompt: list[int]) -> str:
        unread = self.decoder.rewind_to(prompt)
        # It holds back the bytes of a character until that is complete.
        stream = DecodeStream(skip_special_tokens=True)
        reply, times, ending = "", [time.perf_counter()], "the context is full; "
        try:
            for token in self.decoder.generate(unread):
                times.append(time.perf_counter())
                if token in self.end_tokens:
                    ending = ""
                    break
                if piece := stream.step(self.template.tokenizer, token):
                    reply += piece
                    print(piece, end="", flush=True)
        except KeyboardInterrupt:
            ending = "stopped; "
        print(flush=True)
        remark(ending + describe_speed(len(unread), times))
        return reply


def describe_speed(read: int, times: list[float]) -> str:
    """`times` has the start, and then when each token came. The first comes with the prompt."""
    if len(times) < 2:
        return "no tokens"
    start, first, *later = times
    text = f"read {read} tokens at {read / (first - start):,.0f}/s"
    if later:
        text += f", wrote {len(later)} at {len(later) / (later[-1] - first):,.0f}/s"
    return text
