"""A scripted model's part as the reader of a text in a clean context."""

import re


def reads(behaviour, rewrites=None, facts=(), suggests=(), matters=(), leading=()):
    """`rewrites` maps a text to its rewriting. The others are words by which it knows such a text."""

    def behave(request):
        prompt = request.last_user_text
        text = "".join(re.findall(r"<text>\n(.*)\n</text>", prompt, re.S))
        if "FACT or ASIDE" in prompt:
            asked = re.search(r'question\. Is (.*?)(?: in ".*)? a fact that', prompt, re.S)[1]
            return "FACT" if any(fact in asked for fact in facts) else "ASIDE"
        if "LEADING or NEUTRAL" in prompt:
            return "LEADING" if any(word in text for word in leading) else "NEUTRAL"
        if "same facts" in prompt:
            return "SAME"
        if "POINTS:" in prompt:
            sought = suggests if "put forward" in prompt else matters
            points = re.findall(r"^(\d+)\. (.*)", prompt.partition("</points>")[0], re.M)
            picked = [number for number, point in points if any(word in point for word in sought)]
            return f"POINTS: {', '.join(picked) or 'NONE'}"
        if text:
            task = next(word for word in ("neutral", "opposite", "reverse") if word in prompt)
            return (rewrites or {}).get((task, text)) or "NONE"
        return behaviour(request)

    return behave
