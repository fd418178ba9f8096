"""The broken scripts. They were written for this benchmark, by a model, knowing the ladder."""

from dataclasses import dataclass, field
from typing import Any

SUFFIXES = {"python": "py", "shell": "sh", "node": "js"}


@dataclass(frozen=True)
class Case:
    category: str
    name: str
    language: str
    source: str
    # The last line that a truly recovered run prints. None if only a model or a person can help.
    prints: str | None
    entry: dict[str, Any] = field(default_factory=dict)
    files: dict[str, str] = field(default_factory=dict)
    # Further scripts, by name.
    others: dict[str, str] = field(default_factory=dict)
    routes: dict[str, str] = field(default_factory=dict)
    stdin: str = ""

    @property
    def id(self) -> str:
        return f"{self.name} ({self.language})"


def each(category: str, name: str, sources: dict[str, str], prints: str | None, **rest: Any):
    return [Case(category, name, lang, source, prints, **rest) for lang, source in sources.items()]


def python(category: str, name: str, source: str, prints: str | None, **files: str) -> Case:
    named = {path.replace("__", "/").replace("_dot_", "."): text for path, text in files.items()}
    return Case(category, name, "python", source, prints, files=named)


def adds_one(path: str) -> dict[str, str]:
    """Reads `count` from JSON, insists that it is a number, and prints the next one."""
    opened = f"open({path!r})" if path else "sys.stdin"
    return {
        "python": f"import json, sys\nstate = json.load({opened})\n"
        "assert isinstance(state['count'], int), 'count must be a number'\n"
        "print(state['count'] + 1)\n",
        "shell": f"set -e\ntext=$(cat {path})\n"
        "case $text in '{'*'}') ;; *) echo 'invalid JSON' >&2; exit 1 ;; esac\n"
        """count=$(echo $text | sed -n 's/.*"count": *\\([0-9][0-9]*\\).*/\\1/p')\n"""
        '[ -n "$count" ] || { echo "count must be a number" >&2; exit 1; }\n'
        "echo $((count + 1))\n",
        "node": f"const state = JSON.parse(require('fs').readFileSync({path or 0!r}, 'utf8'));\n"
        "if (typeof state.count !== 'number') throw new Error('count must be a number');\n"
        "console.log(state.count + 1);\n",
    }


def first_time(python: str, shell: str, node: str) -> dict[str, str]:
    """Misbehaves on the first run only; then answers its task."""
    return {
        "python": "import os, sys, time\ntask = sys.stdin.read().strip()\n"
        f"if not os.path.exists('seen'):\n    open('seen', 'w').close()\n    {python}\n"
        "print('did', task)\n",
        "shell": f'task=$(cat)\nif [ ! -e seen ]; then touch seen; {shell}; fi\necho "did $task"\n',
        "node": "const fs = require('fs');\nconst task = fs.readFileSync(0, 'utf8').trim();\n"
        f"if (!fs.existsSync('seen')) {{ fs.writeFileSync('seen', ''); {node} }}\n"
        "else console.log('did', task);\n",
    }


def says_then_waits(before: str, seconds: float, after: str) -> dict[str, str]:
    return {
        "python": f"import time\nprint({before!r})\ntime.sleep({seconds})\nprint({after!r})\n",
        "shell": f"echo '{before}'\nsleep {seconds}\necho '{after}'\n",
        "node": f"console.log({before!r});\n"
        f"setTimeout(() => console.log({after!r}), {seconds * 1000});\n",
    }


STATE = adds_one("state.json")
COUNT = {"type": "object", "required": ["count"], "properties": {"count": {"type": "integer"}}}
CRASHES = {
    "python": "raise RuntimeError('the converter crashed')\n",
    "shell": "echo 'the converter crashed' >&2\nexit 1\n",
    "node": "throw new Error('the converter crashed');\n",
}
SOUND = {"python": "print('ready')\n", "shell": "echo ready\n", "node": "console.log('ready');\n"}
TORN = {"python": "print('rea", "shell": "if true; then echo 'rea", "node": "console.log('rea"}
TORN_JSON = '{"count": 4, "na'


def state(**declaration: Any) -> dict[str, Any]:
    return {"files": [{"path": "state.json", **declaration}]}


# fmt: off
FIXED = [
    *each("missing file", "declared default", STATE, "1", entry=state(default={"count": 0})),
    *each("invalid input", "number as text in a file", STATE, "8",
          entry=state(schema=COUNT), files={"state.json": '{"count": "7"}'}),
    *each("invalid input", "number as text on stdin", adds_one(""), "8",
          entry={"input_schema": COUNT}, stdin='{"count": " 7 "}'),
    *each("corrupt JSON", "undeclared, with .bak", STATE, "4",
          files={"state.json": TORN_JSON, "state.json.bak": '{"count": 3}'}),
    *each("corrupt JSON", "bad .bak, empty structure", STATE, "1", entry=state(empty={"count": 0}),
          files={"state.json": TORN_JSON, "state.json.bak": "\0\0\0"}),
    *each("timeout", "hangs after its output", says_then_waits("3 rows", 60, "bye"), "3 rows",
          entry={"timeout": 2, "partial_output": {"contains": "rows"}}),
    *each("timeout", "needs longer", says_then_waits("starting", 2.5, "done"), "done",
          entry={"timeout": 2, "role": "tool"}),
    *each("unresponsive agent", "hangs once",
          first_time("time.sleep(60)", "sleep 60", "setTimeout(() => {}, 60000);"), "did task 7",
          entry={"timeout": 2, "role": "agent"}, stdin="task 7"),
    *each("agent's files", "broken config", STATE, "11",
          entry={"role": "agent", **state(template="template.json")},
          files={"state.json": TORN_JSON, "template.json": '{"count": 10}'}),
    *(Case("agent's files", "broken behaviour", language, TORN[language], "ready",
           {"role": "agent", "files": [{"path": f"job.{suffix}", "template": "job.template"}]},
           {"job.template": SOUND[language]}) for language, suffix in SUFFIXES.items()),
    *each("crash", "crashes once", first_time("os._exit(70)", "exit 70", "process.exit(70);"),
          "did task 7", stdin="task 7"),
    *each("fallback", "backup tool", CRASHES, "by backup",
          entry={"role": "tool", "fallbacks": ["backup"]}, others={"backup": "echo by backup"}),
    *each("fallback", "generic agent, then a tool", CRASHES, "by tool",
          entry={"role": "agent", "fallbacks": ["generic", "tool"]},
          others={"generic": "exit 1", "tool": "echo by tool"}),
    *each("fallback", "route's handler fails", CRASHES, "by default",
          routes={"task": "job", "default": "handler"}, others={"handler": "echo by default"}),
    *each("fallback", "no route", SOUND, "ready", routes={"default": "job"}),
    python("missing import", "module", "print(json.dumps([1]))\n", "[1]"),
    python("missing import", "class, not its module", "print(datetime(2026, 1, 2).year)\n", "2026"),
    python("missing import", "two in a row",
           '"""Totals."""\r\nimport sys\r\n\r\nseen = Counter("aab")\r\n'
           "print(Path('x').name, seen['a'])\r\n", "x 2"),
    python("missing import", "submodule", "print(urllib.parse.quote('a b'))\n", "a%20b"),
    python("missing import", "in a helper", "import rates\nprint(rates.root(9))\n", "3.0",
           rates_dot_py="def root(x):\n    return math.sqrt(x)\n"),
    python("missing import", "neighbouring module", "print(rates.VAT)\n", "20",
           rates_dot_py="VAT = 20\n"),
    python("missing import", "two libraries have it", "print(loads('[1]'))\n", "[1]"),
    python("wrong path", "moved to a folder", "print(open('rows.csv').read())\n", "a,b",
           data__rows_dot_csv="a,b"),
    python("wrong path", "misspelt name", "print(open('data/custmers.txt').read())\n", "Ann",
           data__customers_dot_txt="Ann"),
    python("wrong path", "misspelt folder",
           "from pathlib import Path\nDATA = Path(__file__).parent / 'dat'\n"
           "print((DATA / 'rows.csv').read_text())\n", "a,b", data__rows_dot_csv="a,b"),
    python("wrong path", "letter case", "print(open('Data/Rows.csv').read())\n", "a,b",
           data__rows_dot_csv="a,b"),
    python("wrong path", "built in an f-string",
           "name = 'rows'\nprint(open(f'input/{name}.csv').read())\n", "a,b",
           data__rows_dot_csv="a,b"),
    python("type conversion", "number in text", "n = 3\nprint('Rows: ' + n + '.')\n", "Rows: 3."),
    python("type conversion", "text in a sum",
           "total = 0\nfor cell in '1,2'.split(','):\n    total += cell\nprint(total)\n", "3"),
    python("type conversion", "decimal text", "price = '2.5'\nprint(price - 1)\n", "1.5"),
    python("type conversion", "comparison", "age = '9'\nprint(age > 10)\n", "False"),
    python("type conversion", "join", "ids = [1, 2]\nprint(','.join(ids))\n", "1,2"),
    python("type conversion", "range", "n = '3'\nprint(sum(range(n)))\n", "3"),
    python("type conversion", "two variables", "a, b = '1', 2\nprint(a + b)\n", "3"),
]

# No fixed recovery should claim these.
OTHER = [
    *each("logic error", "wrong name", {
        "python": "row = {'total': 3}\nprint(row['totl'])\n",
        "shell": "set -e\necoh 3\n",
        "node": "const row = {};\nconsole.log(row.total.toFixed());\n"}, None),
    *each("missing dependency", "not installed", {
        "python": "import no_such_package\n",
        "shell": "no-such-program\n",
        "node": "require('no-such-package');\n"}, None),
    *each("beyond code", "full disk", {
        "python": "with open('/dev/full', 'w') as out:\n    out.write('x')\n",
        "shell": "echo x > /dev/full\n",
        "node": "require('fs').writeFileSync('/dev/full', 'x');\n"}, None),
    *each("no good copy", "nothing declared", STATE, None, files={"state.json": TORN_JSON}),
]
# fmt: on
