"""Commands that write and check a configuration."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from lazarus_tasks.cli.app import Config, DataDir, Json, Url, Verbose, app, connect
from lazarus_tasks.cli.host import AllowHttp, Ca
from lazarus_tasks.cli.output import complain, print_json, say

if TYPE_CHECKING:
    from lazarus_tasks.settings.schema import Settings


@app.command()
def init(
    output: Annotated[Path, typer.Option("--output", "-o", help="The file to write.")] = Path(
        "lazarus.yaml"
    ),
    full: Annotated[bool, typer.Option("--full", help="Add every default, commented out.")] = False,
    force: Annotated[bool, typer.Option("--force", "-f", help="Replace an existing file.")] = False,
    discover: Annotated[
        bool, typer.Option("--discover", help="Declare what runs here, in observe mode.")
    ] = False,
) -> None:
    """Write a lazarus.yaml to start from."""
    from lazarus_tasks.settings.load import SHIPPED

    if output.exists() and not force:
        complain(f"{output} exists. Pass --force to replace it, or --output for another name.")
        raise typer.Exit(1)
    text = Path(__file__).with_name("starter.yaml").read_text(encoding="utf-8")
    advice = "Declare a target in it, then run `lazarus check` and `lazarus up`."
    if discover:
        text, found = _with_what_runs(text, output)
        if found:
            advice = (
                "Read it, run `lazarus up`, and set `mode: act` when you trust what it would do."
            )
    if full:
        defaults = (
            (SHIPPED / name).read_text("utf-8") for name in ("default.yaml", "safety-rules.yaml")
        )
        lines = (line for file in defaults for line in ("", *file.splitlines()))
        text += "".join(f"# {line}\n" if line and line[0] != "#" else f"{line}\n" for line in lines)
    try:
        output.write_text(text, encoding="utf-8")
    except OSError as error:
        complain(f"{output} cannot be written: {error.strerror}. Choose another with --output.")
        raise typer.Exit(2) from None
    say(f"Wrote {output}. {advice}")


def _with_what_runs(starter: str, output: Path) -> tuple[str, bool]:
    from lazarus_tasks.launch.discover.survey import survey
    from lazarus_tasks.launch.discover.writing import sections

    running, report = survey(Path.cwd(), output.absolute().parent)
    for line in report:
        say(line)
    head, _, rest = starter.replace("\nmode: act\n", "\nmode: observe\n").partition("targets:\n")
    example, _, tail = rest.partition("\n\n")
    targets = sections(running) if running else f"targets:\n{example}\n"
    return f"{head}{targets}\n{tail}", bool(running)


@app.command()
def validate(
    file: Annotated[
        Path | None, typer.Argument(help="The file to check. Default: lazarus.yaml.")
    ] = None,
    config: Config = None,
    verbose: Verbose = False,
) -> None:
    """Check a configuration and its signatures' examples. Exits 1 if wrong, 2 if missing."""
    from lazarus_tasks.operate import advice
    from lazarus_tasks.settings.home import find_config

    path = find_config(file or config)
    if path is None or not path.is_file():
        complain(f"There is no {path or 'lazarus.yaml here or above'}. `lazarus init` writes one.")
        raise typer.Exit(2)
    settings = _loaded(path)
    for warning in advice.warnings(settings):
        say(f"warning: {warning}", "yellow")
    if mistakes := advice.mistakes(settings):
        complain("\n".join(mistakes))
        raise typer.Exit(1)
    counts = (len(settings.targets), len(settings.scripts), len(settings.signatures))
    say("{} is valid. Targets: {}. Scripts: {}. Signatures: {}.".format(path, *counts), "green")
    if verbose:
        _print_remedies(settings)


@app.command()
def check(
    config: Config = None,
    data_dir: DataDir = None,
    verbose: Verbose = False,
    host: Annotated[
        str | None, typer.Option(help="Check this machine as `lazarus host` with this name.")
    ] = None,
    url: Url = None,
    ca: Ca = None,
    allow_http: AllowHttp = False,
) -> None:
    """Check that this machine has what the configuration needs. It changes nothing."""
    from lazarus_tasks.settings.home import Home, find_config

    path = find_config(config)
    settings, home, failed = _loaded(path), Home.find(data_dir, path), False
    if host is None:
        from lazarus_tasks.launch.checkup import checkup

        lines = checkup(settings, home)
    elif url is None:
        raise typer.BadParameter("it needs the server's --url as well", param_hint="--host")
    else:
        from lazarus_tasks.host import checkup as of_host
        from lazarus_tasks.host.link import Link

        lines = of_host.checkup(settings, home, Link(host, url, ca, allow_http))
    for level, text in lines:
        failed |= level == "failed"
        say(f"{level:8}{text}", {"ok": None, "warning": "yellow", "failed": "red"}[level])
    if verbose:
        _print_remedies(settings)
    raise typer.Exit(failed)


@app.command()
def test(
    target: Annotated[str, typer.Argument(help="A target's name.")],
    remedy: Annotated[
        bool, typer.Option("--remedy", help="Really run its remedy too, through the server.")
    ] = False,
    action: Annotated[
        str | None, typer.Option(help="The remedy to run. Default: the first.")
    ] = None,
    config: Config = None,
    url: Url = None,
    data_dir: DataDir = None,
    json: Json = False,
) -> None:
    """Probe a target and check its permissions, on its own worker if a server is running."""
    from lazarus_tasks.cli.control import conclusion, follow
    from lazarus_tasks.cli.remote import Unreachable

    if action and not remedy:
        raise typer.BadParameter("it needs --remedy as well", param_hint="--action")
    try:
        remote = connect(url, data_dir, config)
        found = remote.call("POST", "/api/inspections", {"target": target})
    except Unreachable:
        if url or remedy:
            raise
        found = _examine_here(target, config, data_dir)
    good = not found["problems"] and found["fault"] != "present"
    if not json:
        _print_findings(found)
    if remedy and not found["problems"]:
        tried = remote.call("POST", "/api/trials", {"target": target, "action": action})
        found["remedy"] = done = follow(remote, tried)
        good = done["status"] == "COMPLETED"
        if not json:
            say(f"{'ok' if good else 'failed':8}{conclusion(done)}", None if good else "red")
    if json:
        print_json(found)
    raise typer.Exit(not good)


def _loaded(path: Path | None) -> "Settings":
    """Here a mistake is the finding, so it exits 1."""
    from lazarus_tasks.settings.load import ConfigError, load

    try:
        return load(path)
    except ConfigError as error:
        complain(error)
        raise typer.Exit(1) from None


def _examine_here(name: str, config: Path | None, data_dir: Path | None) -> Any:
    from lazarus_tasks.healers import Healer
    from lazarus_tasks.launch.checkup import with_discovered
    from lazarus_tasks.model.base import LazarusError
    from lazarus_tasks.operate import control, inspection
    from lazarus_tasks.recognition.redaction import redact
    from lazarus_tasks.settings.home import Home, find_config
    from lazarus_tasks.settings.load import load

    settings, _ = with_discovered(load(path := find_config(config)))
    target = control.declared(settings, name)
    assert isinstance(target, Healer)
    if target.host:
        raise LazarusError(f"{name} is on {target.host}, so testing it needs a running server.")
    found = inspection.examine(settings, Home.find(data_dir, path), target)
    return redact(found, settings.security.patterns)


def _print_findings(found: Any) -> None:
    say(f"{found['target']}, as seen from {found['machine']}:", "bold")
    level, style = {"gone": ("ok", None), "present": ("failed", "red")}.get(
        found["fault"], ("warning", "yellow")
    )
    say(f"{level:8}{found['evidence']}", style)
    for problem in found["problems"]:
        say(f"failed  {problem}", "red")
    for error_type, rungs in found["remedies"].items():
        say(f"        {error_type}: {', then '.join(rungs)}")


def _print_remedies(settings: "Settings") -> None:
    from lazarus_tasks.outage.ladders import remedies_of

    for target in settings.targets.values():
        say(f"{target.name} ({target.kind})", "bold")
        for kind, rungs in remedies_of(settings, target).items():
            say(f"  {kind} is {settings.safety_rules[kind].default}: {', then '.join(rungs)}")
