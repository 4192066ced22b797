"""The map of the code that docs/architecture.md draws."""

import ast
import re
import subprocess
import sys
from collections import Counter, defaultdict
from graphlib import TopologicalSorter
from pathlib import Path
from types import SimpleNamespace

import pytest

import engine
from engine.core.declarations import SAMPLERS, VERIFYING_SAMPLERS
from engine.core.settings import SETTINGS, SWEEPABLE
from engine.decoding.classic.samplers import RULES
from engine.measure.sweep.plan import SWEPT_AXES
from engine.uses import PAGE_MODES
from mercury_ui.api.schema import ChatRequest
from mercury_ui.cli.parser import build_parser
from mercury_ui.page.explore import QUERIES
from mercury_ui.page.form import describe_form
from mercury_ui.server.host import Host
from mercury_ui.server.worker import Worker
from tests.tiny import FIXTURES

ROOT = Path(__file__).parents[1]
FILES = [path for top in ("engine", "mercury_ui") for path in sorted((ROOT / top).rglob("*.py"))]
LAYERS = [
    *(f"engine.{name}" for name in ("core", "checks", "runtime")),
    *(f"engine.{name}" for name in ("decoding", "models", "actions", "measure", "convert")),
    "engine",
    *(f"mercury_ui.{name}" for name in ("views", "export", "server", "api", "page", "cli")),
]


def folder_of(module):
    parts = module.split(".")
    while not ROOT.joinpath(*parts).is_dir():
        parts.pop()
    return ".".join(parts)


def imports_of(path):
    """Even in a function, behind TYPE_CHECKING, or as a module's name in a string."""
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.Constant) and re.fullmatch(r"[a-z_]+(\.\w+)+", str(node.value)):
            module = ROOT.joinpath(*node.value.split("."))
            yield from (
                [node.value] if module.is_dir() or module.with_suffix(".py").is_file() else []
            )


def folder_graph():
    graph = defaultdict(set)
    for path in FILES:
        folder = ".".join(path.parent.relative_to(ROOT).parts)
        ours = (name for name in imports_of(path) if name.startswith(("engine", "mercury_ui")))
        graph[folder] |= set(map(folder_of, ours)) - {
            folder,
            "mercury_ui",
        }  # that holds the version
    return graph


def test_imports_go_one_way_with_no_cycle_between_folders():
    """A use stands on every layer of its package, so the layers are ordered without the uses."""
    graph = {
        folder: {other for other in used if ".uses" not in other}
        for folder, used in folder_graph().items()
        if ".uses" not in folder
    }
    TopologicalSorter(graph).prepare()

    def rank(folder):
        return LAYERS.index(".".join(folder.split(".")[:2]))

    assert [(a, b) for a, used in graph.items() for b in used if rank(b) > rank(a)] == []


def test_declaring_the_uses_and_the_commands_needs_no_torch():
    program = (
        "import sys; from mercury_ui.cli.parser import build_parser; build_parser(); "
        "sys.exit('torch' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], cwd=ROOT, check=True)


@pytest.mark.parametrize(
    ("folders", "library"),
    [
        ("engine", "gradio|fastapi|plotly|rich|mercury_ui"),
        ("engine/core", "torch"),
        ("mercury_ui/views", "gradio"),
    ],
)
def test_a_layer_keeps_clear_of_a_library(folders, library):
    inside = [path for path in FILES if path.is_relative_to(ROOT / folders)]
    assert [p.name for p in inside for name in imports_of(p) if re.match(library, name)] == []


@pytest.mark.parametrize(
    "word", ["sudoku", "proofread", r"(?<!process\.)extract(?:ion|or|s)?(?![_a-z])"]
)
def test_hardly_a_file_outside_a_uses_folders_mentions_it(word):
    texts = [
        path for ending in ("js", "css", "html") for path in ROOT.glob(f"assets/p*/**/*.{ending}")
    ]
    outside = [
        path
        for path in FILES + texts
        if not re.search(word, path.parent.as_posix()[len(str(ROOT)) :])
    ]
    mentioning = [path.name for path in outside if re.search(word, path.read_text("utf-8"), re.I)]
    assert "how-it-works.html" in mentioning  # so the search finds what is there
    assert len(mentioning) <= 3, mentioning


def test_folders_stay_small_and_no_two_classes_share_a_name():
    modules = Counter(path.parent for path in FILES if path.name != "__init__.py")
    assert max(modules.values()) <= 14
    nodes = (node for path in FILES for node in ast.walk(ast.parse(path.read_bytes())))
    classes = Counter(node.name for node in nodes if isinstance(node, ast.ClassDef))
    assert [name for name, count in classes.items() if count > 1] == []


def test_the_engine_prints_only_to_speak_to_its_own_child_processes():
    printing = {p.name for p in FILES if "engine" in p.parts and " print(" in p.read_text("utf-8")}
    assert printing <= {"download.py", "entrants.py", "reference.py", "code_tests.py"}


def test_flags_api_fields_controls_and_sweep_options_agree_with_the_declarations():
    with Worker() as worker:
        host = Host(engine.load_model(str(FIXTURES / "llada"), precision="float32"), worker)
        hosts = host, Host(None, worker)
        forms = "".join(describe_form(h, mode)["form"] for h in hosts for mode in PAGE_MODES)
        plans = str([QUERIES["page"](SimpleNamespace(host=h))["modes"] for h in hosts])
    parser = build_parser()
    for name, setting in SETTINGS.items():
        dashed = name.replace("_", "-")
        value = [] if setting.kind is bool else [(setting.choices or ["1"])[0]]
        assert name in vars(parser.parse_args(["generate", "Hi", f"--{dashed}", *value]))
        swept = vars(parser.parse_args(["sweep", f"--{dashed}", *value]))
        assert (f"{name}_list" in swept) == (name in SWEEPABLE or name in SWEPT_AXES)
        assert (f'name="{name}"' in plans) == (
            name in SWEEPABLE or name in ("steps", "creativity", "fields")
        )
        is_offered = not setting.command_line_only
        assert ((setting.api_field or name) in ChatRequest.model_fields) == is_offered
        assert (f'name="{name}"' in forms) == (is_offered and name != "mode")


def test_every_declared_sampler_has_its_code():
    assert {*RULES, *VERIFYING_SAMPLERS} == SAMPLERS.keys()


def test_the_docs_links_and_paths_exist():
    missing = []
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        text = page.read_text("utf-8")
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
            target = page.parent / file if file else page
            if anchor and target.is_file():
                headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
                slugs = [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
                if anchor not in slugs:
                    missing.append(f"{page.name}: {file}#{anchor}")
            if not target.exists():
                missing.append(f"{page.name}: {file}")
        paths = re.findall(r"`((?:engine|mercury_ui|assets|tests|scripts)/[\w/.-]*)`", text)
        missing += [
            path for path in paths if not (ROOT / path).exists() and path != "engine/assets"
        ]
    assert missing == []
