"""What is known of a model without its weights."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ModelIdentity:
    """Which model made a run, and on what. It is saved with the run."""

    name: str
    family: str
    base_model: str
    base_fingerprint: str
    adapter_fingerprint: str | None
    device: str
    precision: str
    canvas: str = "masks"  # what its frames hold: the `canvas_kind` of one kind of `Run`
    parameters: int = 0  # 0 where it is not known
    # A row's numbers do not depend on what shares its pass, so verified text is the baseline's.
    rounds_alike: bool = False


@dataclass(frozen=True)
class ModelSize:
    """How many weights a model has."""

    parameters: float
    matrices: float  # those of the parameters that int8 and int4 shrink


@dataclass(frozen=True)
class CatalogueEntry:
    """What the page says of a model, and where the model comes from."""

    name: str
    title: str
    hub_id: str
    family: str
    size: ModelSize
    download_gb: float
    about: str
    licence: str = "Apache-2.0"
    baseline: str = ""  # a public model's autoregressive parent, or its nearest peer
    asset: str = ""  # the folder in assets/ that holds what we ship of it
    revision: str | None = None  # the commit whose weights our adapter was trained on
    method: str = ""  # how it writes, for the line under the player
    fixtures_only: bool = False  # our code has never run on its real weights
