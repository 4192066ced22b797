"""The text of one document in a file: a PDF, or plain text."""

import logging
from pathlib import Path

from engine.core.errors import PlaygroundError, notices
from engine.core.files import read_text

_MOST_BYTES = 50 * 10**6
_MOST_PAGES = 200  # far more than a document that fits can have


def read_document(path: Path) -> str:
    """A PDF's pages have a blank line between them."""
    text = _pdf_text(path) if path.suffix.lower() == ".pdf" else read_text(path, _MOST_BYTES)
    if not text.strip():
        raise PlaygroundError(f"{path} is empty.")
    return text.strip()


def _pdf_text(path: Path) -> str:
    from pypdf import PdfReader

    logging.getLogger("pypdf").setLevel(logging.ERROR)  # it warns of each flaw that it gets past
    try:
        pages = PdfReader(path).pages
        count = len(pages)
        texts = [page.extract_text().strip() for page in pages] if count <= _MOST_PAGES else []
    except OSError as error:
        raise PlaygroundError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    except Exception as error:  # a damaged file fails in the parser with errors of every kind
        raise PlaygroundError(
            f"{path} is damaged, needs a password, or is no PDF. Print it to a new PDF."
        ) from error
    if count > _MOST_PAGES:
        raise PlaygroundError(f"{path} has {count:,} pages. Split it in parts.")
    if not any(texts):
        raise PlaygroundError(
            f"{path} has no text, so it is likely a scan. Run it through OCR, and try again."
        )
    if scans := [n for n, text in enumerate(texts, 1) if not text and pages[n - 1].images]:
        notices.warning(f"{path.name}, page {scans[0]} is a picture with no text, and is not read.")
    return "\n\n".join(filter(None, texts)).encode(errors="replace").decode()
