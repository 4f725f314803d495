"""A loopback relay that plays the tape, and adds to it whatever the model has still to be asked."""

import json
import urllib.request

import msgspec

from bench.study.recorder import Recorder, essentials
from driftscope.monitor.demo.tape import Player, Taped, key_of, read_tape


class TapeRelay(Recorder):
    """The study says which `part` it is in, and what the app has just `added`. Calls come one at a time."""

    def __init__(self, endpoint, tape):
        super().__init__(endpoint, tape.with_suffix(".none"))
        self._tape = tape
        self._player = Player(read_tape(tape))
        self.part = ""
        self.added = []

    def answer(self, body, headers):
        asked = json.loads(body)
        if reply := self._player.reply_to(self.part, asked):
            return reply
        request = urllib.request.Request(f"{self.endpoint}/chat/completions", body, headers)
        with urllib.request.urlopen(request) as response:
            reply = essentials(json.load(response))
        taped = Taped(part=self.part, request=key_of(asked), added=self.added, response=reply)
        with self._tape.open("ab") as file:
            file.write(msgspec.json.encode(taped) + b"\n")
        return reply
