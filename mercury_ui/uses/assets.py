"""The scripts and styles that the uses bring, for the page and for exported files alike."""

from engine.core.files import ASSETS

LAYOUTS_SCRIPT = "uses/layouts.js"  # no file: `layouts_script` writes it


def use_stylesheets() -> list[str]:
    """The path of each use's `style.css` in assets/, without its ending."""
    return [f"uses/{path.parent.name}/style" for path in sorted(ASSETS.glob("uses/*/style.css"))]


def layouts_script() -> str:
    """A JavaScript module that joins the `layouts` of every use's `view.js`."""
    names = [path.parent.name for path in sorted(ASSETS.glob("uses/*/view.js"))]
    imports = "".join(
        f'import {{ layouts as {name} }} from "./{name}/view.js";\n' for name in names
    )
    return f"{imports}export const layouts = Object.assign({{}}, {', '.join(names)});\n"
