"""What is known about particular programs: which run another, which write files, which run tests."""

import posixpath
import re
from collections.abc import Sequence
from functools import lru_cache

from ..core.records import Command

SHELLS = frozenset(["sh", "bash", "zsh", "dash", "ksh"])
READERS = frozenset(["cat", "head", "tail", "less", "more", "bat", "nl", "sed"])
SEARCHERS = frozenset(["grep", "rg", "ag", "find", "fd", "ls", "tree"])
# Their arguments are text, or what is typed to another machine. None of it is kept.
_WORDLESS = READERS | SEARCHERS | {"echo", "printf", "awk", "curl", "wget", "ssh", "export", "test", "["}

# wrapper -> its options that take a value
_WRAPPERS = {
    "env": "-u -C --unset --chdir",
    "sudo": "-u -g -h -p --user",
    "doas": "-u",
    "time": "-f -o",
    "timeout": "-s -k --signal --kill-after",
    "nice": "-n",
    "nohup": "",
    "exec": "-a",
    "command": "",
    "stdbuf": "-i -o -e",
    "xargs": "-n -I -P -L -d -s -a",
    "xvfb-run": "-s -n",
    "npx": "-p --package",
    "bunx": "-p --package",
    "uvx": "--from --with -p --python",
    "uv run": "--with --extra --group -p --python --project --directory --package --env-file",
    "uv tool run": "--from --with -p --python",
    "poetry run": "",
    "pipenv run": "",
    "pipx run": "--spec",
    "pdm run": "",
    "hatch run": "",
    "rye run": "",
    "pixi run": "-e --environment",
    "conda run": "-n -p --name --prefix",
    "mamba run": "-n -p --name --prefix",
    "micromamba run": "-n -p --name --prefix",
    "coverage run": "--source --rcfile --include --omit",
    "bundle exec": "",
    "npm exec": "-w --workspace --package",
    "pnpm exec": "",
    "pnpm dlx": "",
    "yarn exec": "",
    "yarn dlx": "",
    "docker exec": "-e -u -w --env --user --workdir",
    "docker run": "-e -u -w -v -p --env --user --workdir --volume --name --network --platform",
    "docker compose exec": "-e -u -w --env --user --workdir",
    "docker compose run": "-e -u -w -v -p --env --user --workdir --volume --name",
}
_WRAPPER_NAMES = frozenset(name.split()[0] for name in _WRAPPERS)
_INTERPRETERS = SHELLS | {"python", "node", "ruby", "perl", "php", "tsx", "source", "."}
# Programs whose subcommand may follow options -> those options that take a value
_SUBCOMMANDS = {
    "git": "-C -c --git-dir --work-tree -m --message -F",
    "make": "-C -f --directory",
    "npm": "-w --workspace --prefix",
    "pnpm": "-C -F --filter --dir",
    "yarn": "--cwd",
    "bun": "--cwd",
    "cargo": "-p --manifest-path",
    "go": "-C",
    "mvn": "-pl -f -P",
    "mvnw": "-pl -f -P",
    "gradle": "-p -x",
    "gradlew": "-p -x",
    "just": "-f",
}
_PACKAGE_MANAGERS = ("npm", "pnpm", "yarn", "bun")
_TEST_RUNNERS = frozenset(
    ["pytest", "unittest", "nose2", "tox", "nox", "jest", "vitest", "mocha", "ava", "rspec", "phpunit"]
) | {"pest", "ctest", "bats", "prove", "karma"}
_HAS_TEST_COMMAND = frozenset(_SUBCOMMANDS) - {"git"} | {
    *("dotnet", "swift", "mix", "rake", "rails", "deno", "bazel", "sbt", "stack", "cabal", "flutter", "dart"),
    *("zig", "meson", "task", "hatch", "composer", "playwright", "manage.py", "artisan", "nx", "turbo", "ng"),
}
_TEST_WORD = re.compile(r"(?:.*:)?(?:tests?(?:[:_-].*)?|nextest|verify|spec)")
_TEST_SCRIPT = re.compile(r"(?:run[_-]?)?tests?(?:[_-].*)?(?:\.\w+)?|.*[._-](?:tests?|spec)\.\w+")
_NO_RUN = frozenset(["--help", "--version", "--collect-only", "--co", "--dry-run", "--no-run", "--listTests"])
_PYTHON = re.compile(r"(?:python|pypy)[\d.]*")
_PLAIN = re.compile(r"[\w./:@+][\w./:@+-]{0,79}")
_PATH_LIKE = re.compile(r"[\w.-]*/[\w./-]*|[\w-]+\.[a-z]{1,4}")
ASSIGNMENT = re.compile(r"[A-Za-z_]\w*\+?=")
_MOST_WORDS = 4


@lru_cache(maxsize=1024)
def program_name(word: str) -> str:
    """An installed program by its name, a project's script by its path."""
    folder, name = posixpath.split(word)
    if not folder or folder.endswith("bin") or name in ("gradlew", "mvnw"):
        name = name.partition("@")[0] or name
        return "python" if _PYTHON.fullmatch(name) else "pytest" if name == "py.test" else name
    return posixpath.normpath(word)


def operands(arguments: Sequence[str], valued: str = "") -> list[str]:
    """The arguments that are neither options nor the values of the options named."""
    takes_value = valued.split()
    return [
        word
        for n, word in enumerate(arguments)
        if not word.startswith("-") and not (n and arguments[n - 1] in takes_value)
    ]


def only_asks(arguments: Sequence[str]) -> bool:
    """Whether the program is asked for its help or a listing, and so does none of its work."""
    return not _NO_RUN.isdisjoint(arguments)


def leading_words(program: str, arguments: Sequence[str]) -> tuple[str, ...]:
    """Subcommands and paths. What follows an option may be a secret, so only a path is kept there."""
    if program in _WORDLESS:
        return ()
    if program in _SUBCOMMANDS:
        arguments = operands(arguments, _SUBCOMMANDS[program])
    words: list[str] = []
    pattern = _PLAIN
    for word in arguments:
        if len(words) < _MOST_WORDS and word[:1] != "-" and pattern.fullmatch(word):
            words.append(word)
        else:
            pattern = _PATH_LIKE
    if program in _PACKAGE_MANAGERS and words[:1] in (["run"], ["run-script"]):
        del words[0]
    return ("test", *words[1:]) if program == "npm" and words[:1] == ["t"] else tuple(words)


def wrapped(program: str, arguments: list[str]) -> list[str]:
    """The command that this one runs in turn, if it is a wrapper or an interpreter."""
    if program in _INTERPRETERS:
        return _script(program, arguments)
    if program in ("yarn", "pnpm", "bun") and arguments and arguments[0] in _TEST_RUNNERS:
        return arguments
    if program not in _WRAPPER_NAMES or (program == "command" and arguments[:1] in (["-v"], ["-V"])):
        return []
    for length in (2, 1, 0):
        name = " ".join([program, *arguments[:length]])
        if name in _WRAPPERS:
            rest = _after_options(arguments[length:], _WRAPPERS[name])
            return rest[1:] if program in ("timeout", "docker") else rest
    return []


def _script(program: str, arguments: list[str]) -> list[str]:
    rest = _after_options(arguments, "-W -X -r -I --require --import")
    options = arguments[: len(arguments) - len(rest)]
    if program == "node" and "--test" in options:
        return ["node:test"]
    inline = ("-c", "-e", "-p", "-n", "-", "--eval", "--check", "py_compile")
    if any(option in inline or (program == "perl" and option[-1] == "e") for option in options):
        return rest if program in SHELLS and options == ["-e"] else []
    if rest and "/" not in rest[0] and rest[0] == "test" and "-m" not in options:
        return ["./test", *rest[1:]]
    return rest


def _after_options(arguments: list[str], valued: str) -> list[str]:
    takes_value, at = valued.split(), 0
    while at < len(arguments) and (arguments[at].startswith("-") or ASSIGNMENT.match(arguments[at])):
        at += 2 if arguments[at] in takes_value else 1
    return arguments[at:]


def runs_tests(command: Command) -> bool:
    return _runs_tests(command.program, command.words)


@lru_cache(maxsize=1024)
def _runs_tests(program: str, words: tuple[str, ...]) -> bool:
    name = posixpath.basename(program)
    if name in _TEST_RUNNERS or name == "node:test":
        return True
    if name in _HAS_TEST_COMMAND:
        goals = words if name in ("make", "mvn", "mvnw", "gradle", "gradlew") else words[:1]
        checks = name in ("make", "gradle", "gradlew") and "check" in goals
        return checks or any(_TEST_WORD.fullmatch(word) for word in goals)
    return program != "test" and _TEST_SCRIPT.fullmatch(name) is not None


_IN_PLACE = re.compile(r"-[a-zA-Z0]*i.*|--in-place.*")
_OPENED = re.compile(
    r"""(?:\bopen\(\s*(['"])([^'"\n]+)\1\s*,\s*(?:mode=)?['"][wax]"""
    r"""|\bPath\(\s*(['"])([^'"\n]+)\3\s*\)\.write_"""
    r"""|\b(?:write|append)FileSync\(\s*(['"])([^'"\n]+)\5)"""
)
_NAMED_PATH = re.compile(r"""\b(\w{1,40}) ?= ?(?:(?:pathlib\.)?Path\()?(['"])([\w./-]+)\2""")
_PATCHED = re.compile(r"^\*\*\* (Add File|Update File|Delete File|Move to): (.+?)\s*$", re.MULTILINE)
_DIFFED = re.compile(r"^--- (\S+).*\n\+\+\+ (?:b/)?(\S+)", re.MULTILINE)
WRITERS = frozenset(
    ["sed", "perl", "tee", "touch", "rm", "truncate", "cp", "mv", "install", "dd", "git", "patch"]
) | {"python", "node", "apply_patch", "applypatch"}


def written(program: str, arguments: list[str], stdin: str) -> list[tuple[str, bool]]:
    """The files that one of the `WRITERS` changes, each with whether it is known to be new."""
    if program in ("apply_patch", "applypatch"):
        return patched(stdin or "\n".join(arguments))
    if program == "patch" or (program == "git" and arguments[:1] == ["apply"]):
        return [] if "--check" in arguments else patched(stdin)
    if program == "git":
        moves = arguments[:1] in (["mv"], ["rm"]) and "--cached" not in arguments
        return written(arguments[0], arguments[1:], "") if moves else []
    if program in ("python", "node"):
        return [(path, False) for path in _written_by_code(stdin or " ".join(arguments))]
    return [(path, program == "touch") for path in _written_operands(program, arguments)]


def patched(patch: str) -> list[tuple[str, bool]]:
    """The files of a unified diff or of an `apply_patch` envelope."""
    if "*** " in patch and (found := _PATCHED.findall(patch)):
        return [(path, action in ("Add File", "Move to")) for action, path in found]
    return [
        (old.removeprefix("a/") if new == "/dev/null" else new, old == "/dev/null")
        for old, new in _DIFFED.findall(patch)
    ]


def _written_operands(program: str, arguments: list[str]) -> list[str]:
    if program in ("sed", "perl"):
        if not any(_IN_PLACE.fullmatch(word) for word in arguments):
            return []
        files = [word for word in operands(arguments, "-e -f --expression") if word]
        return files if {"-e", "-f", "--expression"} & set(arguments) else files[1:]
    if program == "dd":
        return [word[3:] for word in arguments if word.startswith("of=")]
    files = operands(arguments, "-s -m -d -t" if program in ("truncate", "install", "touch") else "")
    if program not in ("cp", "mv", "install") or len(files) < 2:
        return files
    *sources, target = files
    into_folder = target.endswith("/") or target == "." or len(sources) > 1
    targets = [posixpath.join(target, posixpath.basename(s)) for s in sources] if into_folder else [target]
    return [*sources, *targets] if program == "mv" else targets


def _written_by_code(code: str) -> list[str]:
    """Literal paths that an inline script opens for writing, directly or through one variable."""
    if "write" not in code and "open(" not in code and "FileSync" not in code:
        return []
    paths = [match[2] or match[4] or match[6] for match in _OPENED.finditer(code)]
    for name, _, path in _NAMED_PATH.findall(code)[:20]:
        if re.search(rf"""\b{name}\.write_|\bopen\({name}, ?['"][wax]|writeFileSync\({name},""", code):
            paths.append(path)
    return paths
