"""The manual is true: its reference is current, and its links, examples and quotations hold."""

import ast
import json
import pkgutil
import re
import runpy
import shlex
from pathlib import Path

import click
import pytest

from deploy import installer
from tests.support.audio import write_song
from tonewheel.device.cli import main as tonewheel
from tonewheel.device.home import Home
from tonewheel.device.playback.commands import parse_command
from tonewheel.device.tools.doctor import examine
from tonewheel.sync.cli import main as tonewheel_sync

CHECKOUT = Path(__file__).parents[1]
DOCS = CHECKOUT / "docs"
PAGES = [CHECKOUT / "README.md", CHECKOUT / "CHANGELOG.md", *sorted(DOCS.rglob("*.md"))]
PROGRAMS = {program.name: program for program in (tonewheel, tonewheel_sync)}
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda p: str(p.relative_to(CHECKOUT)))


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def links(page):
    """The file and the anchor of each link and picture within the repository."""
    found = re.findall(r'(?:\]\(|src=")(?!http)([^)#"]*)#?([^)"]*)', page.read_text())
    return [((page.parent / name).resolve() if name else page, anchor) for name, anchor in found]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_the_reference_is_current():
    for path, text in runpy.run_path(CHECKOUT / "scripts/reference.py")["pages"]().items():
        assert path.read_text() == text, "Run: python scripts/reference.py"


def test_every_option_of_the_installer_is_explained(capsys):
    with pytest.raises(SystemExit):
        installer.main(["--help"], None)
    options = set(re.findall(r"--[a-z-]+", capsys.readouterr().out)) - {"--help"}
    assert options == set(re.findall(r"`(--[a-z-]+)", (DOCS / "pi.md").read_text()))


@each_page
def test_a_page_begins_with_its_title(page):
    assert re.match(r"(<!--.*-->\s*)?# \w", page.read_text())


@each_page
def test_links_lead_somewhere(page):
    for target, anchor in links(page):
        assert target.exists()
        assert not anchor or anchor in anchors(target), (target.name, anchor)


def test_every_page_and_picture_is_linked():
    linked = {target for page in PAGES for target, _ in links(page)}
    assert {path.resolve() for path in DOCS.rglob("*.*")} <= linked


def parse(command, words):
    """Check a command line as far as is possible without its files."""
    context = click.Context(command)
    given, rest, _ = command.make_parser(context).parse_args(list(words))
    for option in command.params:
        value = given.get(option.name)
        if isinstance(value, str) and not isinstance(option.type, click.Path):
            option.type.convert(value, option, context)
    if rest:
        parse(command.get_command(context, rest[0]), rest[1:])
    elif "COMMAND" in command.collect_usage_pieces(context) and words[0][0] != "-":
        parse_command(" ".join(words))


@each_page
def test_the_commands_shown_exist_with_their_options(page):
    for block in blocks(page, "(?:sh|console)"):
        for line in re.findall(r"(?:^|[$|] )(tonewheel(?:-sync)? .*)", block, re.MULTILINE):
            program, *words = shlex.split(line, comments=True)
            parse(PROGRAMS[program], words[: words.index(">")] if ">" in words else words)


@each_page
def test_the_settings_shown_are_valid(page, tmp_path):
    home = Home.at(tmp_path)
    for block in blocks(page, "toml"):
        home.settings_file.write_text(block)
        assert [finding.state for _, finding in examine(home, ["settings"])] == ["ok"], block


def test_troubleshooting_quotes_real_messages():
    files = [path for part in ("device", "sync") for path in (CHECKOUT / part).rglob("*.py")]
    nodes = (node for path in files for node in ast.walk(ast.parse(path.read_text())))
    texts = "\n".join(str(node.value) for node in nodes if isinstance(node, ast.Constant))
    quotes = re.findall("“(.*?)”", (DOCS / "troubleshooting.md").read_text())
    parts = [part.strip() for quote in quotes for part in quote.split("…")]
    assert parts
    assert [part for part in parts if part not in texts] == []


def test_the_functions_named_exist():
    names = re.findall(r"`((?:device|sync)\.[\w.]+)", (DOCS / "api.md").read_text())
    assert names
    assert all(callable(pkgutil.resolve_name(f"tonewheel.{name}")) for name in names)


def test_the_api_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pages = []
    for index, word in enumerate(["Morning", "Noon", "Evening", "Night", "Winter", "Summer"]):
        artist = f"{word} Band"
        write_song(
            Path(f"Music/{word}.flac"), index, seconds=4, artist=artist, title=f"{word} Song"
        )
        text = f"{artist} plays {['jazz', 'folk'][index % 2]} music on guitar and drums."
        pages.append(
            json.dumps({"artist": artist, "url": f"https://example.org/{word}", "text": text})
        )
    Path("pages.jsonl").write_text("\n".join(pages))
    exec("\n".join(blocks(DOCS / "api.md", "python")), {})
    assert Path("like it.m3u").read_text().count(".flac") == 3
    assert len(list(Path("card/music").rglob("*.flac"))) == 4
