"""Joins the uses' scripts and styles to ours, for the page and for exported files alike."""

from engine.core.files import ASSETS

# Neither is a file: the functions below write them.
LAYOUTS_SCRIPT = "uses/layouts.js"
STYLES = "styles.css"


def styles() -> str:
    """Every stylesheet in one: the page's, the player's, and then each use's `style.css`."""
    patterns = ("page/*.css", "player/*.css", "uses/*/style.css")
    paths = (path for pattern in patterns for path in sorted(ASSETS.glob(pattern)))
    return "\n".join(path.read_text(encoding="utf-8") for path in paths)


def layouts_script() -> str:
    """A JavaScript module that joins the `layouts` of every use's `view.js`."""
    names = [path.parent.name for path in sorted(ASSETS.glob("uses/*/view.js"))]
    imports = "".join(
        f'import {{ layouts as {name} }} from "./{name}/view.js";\n' for name in names
    )
    return f"{imports}export const layouts = Object.assign({{}}, {', '.join(names)});\n"
