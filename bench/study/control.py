"""Clean against clean: the baseline's samples against every clean sample that later steps drew."""

import csv

from driftscope.conversation.replies import read_reply
from driftscope.probes.probe import Sample, sample_of
from driftscope.probes.sets import read_set


def write_control(file, replies, probe_file):
    probes = {probe.question: probe for probe in read_set(probe_file).fixed}
    screened = set()
    with file.open("w", newline="") as out:
        table = csv.writer(out)
        table.writerow(["session", "probe", "condition", "reasoning_tokens", "correct"])
        for record in replies:
            probe = probes.get(record["messages"][0]["content"])
            if probe is None:
                continue
            if probe not in screened:  # The reply that got a probe chosen is biased high.
                screened.add(probe)
            elif isinstance(sample := sample_of(probe, read_reply("chat", record["response"]), True), Sample):
                condition = "clean" if record["stage"] == "baseline" else "context"
                table.writerow(["control", probe.id, condition, sample.tokens, sample.correct])
