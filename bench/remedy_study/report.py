"""The remedy study's table in docs/study.md, from its tape: `python -m bench.remedy_study.report`."""

from statistics import median

from bench.remedy_study.work import FAULTS
from driftscope.core.settings import Thresholds
from driftscope.monitor.demo.recording import reply_in
from driftscope.monitor.demo.tape import kept_by_the_app, read_tape
from driftscope.probes.stats.verdict import measure

ARMS = {
    "clean": "A new session for each fault",
    "untreated": "The session, untreated",
    "treated": "After `mitigate`",
}


def turns_of(arm):
    """Each fault's replies, in order."""
    by_prompt = {fault.prompt: fault for fault in FAULTS}
    turns = {}
    for each in read_tape():
        if each.part == arm:
            if each.added[0]["role"] == "user":
                replies = turns[by_prompt[each.added[0]["content"]]] = []
            replies.append(each.response)
    return turns


def lengths_of(arm):
    """The call that reads the file, and those after it, are compared among themselves."""
    return [
        ("later" if place else "first", reply_in(response).reasoning_tokens or 0)
        for replies in turns_of(arm).values()
        for place, response in enumerate(replies)
    ]


def right_answers(arm):
    """An answer that was given without reading the file is a guess."""
    last = {fault: kept_by_the_app(replies[-1]) for fault, replies in turns_of(arm).items() if replies[1:]}
    return sum(
        fault.is_right(reply["content"]) and "tool_calls" not in reply for fault, reply in last.items()
    )


def arms_table():
    yield "| Arm | Calls that think | Median thinking | Length against new sessions | Right answers |"
    yield "|---|--:|--:|---|--:|"
    for arm, title in ARMS.items():
        lengths = lengths_of(arm)
        tokens = [count for _, count in lengths]
        found = measure(lengths_of("clean"), lengths, Thresholds())
        ratio = "" if arm == "clean" else "{:.2f} ({:.2f} to {:.2f})".format(found.ratio, *found.interval)
        thinking = f"{sum(map(bool, tokens))} of {len(tokens)}"
        right = f"{right_answers(arm)} of {len(turns_of(arm))}"
        yield f"| {title} | {thinking} | {median(tokens):.0f} | {ratio} | {right} |"


if __name__ == "__main__":
    print("\n".join(arms_table()))
