"""What an agent is told of a project's rules before it starts work."""

from .project import Project
from .rules import listed

CHECKLIST = """Before you change anything:
1. Plan the work, with the duties above as steps in the plan. Use your to-do or plan tool, if you have one.
2. Review the plan against the project's rules.
3. Execute it in order.
4. Complete: reply only when every duty is done, or say which is not and why."""


def duty_lines(project: Project, post_write: str = "") -> list[str]:
    """`post_write` is the command for that, where the agent can run it."""
    lines = [f"- {obligation.describe()}" for obligation in project.obligations()]
    lines += [f"- {rule.describe()}" for rule in project.rules.never]
    for gate in project.rules.gate:
        lines.append(
            f"- A new file in {', '.join(listed(gate.creates))} must pass the checklist '{gate.id}'."
        )
    chain = project.rules.post_write
    if post_write and (project.rules.gate or chain.log or chain.changelog):
        lines.append(f'`{post_write} "what changed"` does the log, the changelog and the checks in one call.')
    return ["This project's duties:", *lines] if lines else []
