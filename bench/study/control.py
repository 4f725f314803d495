"""Clean against clean: the baseline's samples against every clean sample that was drawn after them."""

import csv
from collections import Counter

from driftscope.conversation.replies import read_reply
from driftscope.monitor.demo.recording import PROBES, PROBING
from driftscope.probes.probe import Sample, sample_of
from driftscope.probes.sets import read_set


def write_control(file, records):
    probes, seen = {probe.question: probe for probe in read_set(PROBES).fixed}, Counter()
    with file.open("w", newline="") as out:
        table = csv.writer(out)
        table.writerow(["session", "probe", "condition", "reasoning_tokens", "correct"])
        for record in records:
            probe = probes.get(record["messages"][0]["content"])
            sample = probe and sample_of(probe, read_reply("chat", record["response"]), True)
            if not isinstance(sample, Sample):
                continue
            seen[probe] += 1
            # The reply that got a probe chosen is biased high.
            if (number := seen[probe] - PROBING.screen_samples) > 0:
                condition = "clean" if number <= PROBING.clean_samples else "context"
                table.writerow(["control", probe.id, condition, sample.tokens, sample.correct])
