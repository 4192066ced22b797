"""A model that one of transformers' own classes runs."""

from collections.abc import Callable
from typing import Any

import torch
from safetensors import SafetensorError
from typing_extensions import override

from engine.core.errors import PlaygroundError, explain_out_of_memory, first_line
from engine.core.identity import ModelSize
from engine.models.configs import stock_config
from engine.models.families.family import Family, ModelSource
from engine.models.hub import Report
from engine.models.model import Model
from engine.models.tokenizer import Tokenizer
from engine.runtime.device import Placement
from engine.runtime.memory import free_bytes, needed_bytes
from engine.runtime.quantised import mend_odd_shapes, transformers_quantisation

_USUAL_CONTEXT = 2048


class TransformersModel(Model[Any]):
    """The base of the families that our own runtime does not run."""

    family: str
    loader: str  # the name of an Auto class
    spare_tensors: tuple[str, ...] = ()

    def __init__(self, source: ModelSource, placement: Placement) -> None:
        name, fields, placement = source.name, source.config, placement.for_transformers()
        if fields.get("quantization_config"):
            raise PlaygroundError(
                f"{name} is stored quantised. Choose an unquantised checkpoint, and --precision."
            )
        size = self.size_of(source)
        self._folder = folder = source.download()
        self.config = stock_config(fields["model_type"], fields, name)
        self.tokenizer = Tokenizer(folder)
        context = getattr(self.config.get_text_config(), "max_position_embeddings", None)
        use = source.serving(self.use, samplers=(), context=context or _USUAL_CONTEXT)
        super().__init__(use, size, placement, family=self.family)

    @classmethod
    def as_family(cls, claims: Callable[[ModelSource], bool], **options: Any) -> Family:
        """Returns the `Family` by which the loader finds this class."""
        return Family(
            cls.family, claims, cls.size_of, cls, runs_in=Placement.for_transformers, **options
        )

    @classmethod
    def size_of(cls, source: ModelSource) -> ModelSize:
        """Counts the weights of the network, built without any."""
        import transformers  # it takes seconds, and our own runtime does without it

        name, fields, model_type = source.name, source.config, source.model_type
        wrong = PlaygroundError(
            f"{name} holds a {model_type} model, which transformers' {cls.loader} does not know. "
            "Choose another model, or check --family."
        )
        if model_type not in transformers.CONFIG_MAPPING:
            raise wrong
        try:
            with torch.device("meta"):
                outline = getattr(transformers, cls.loader).from_config(
                    stock_config(model_type, fields, name), trust_remote_code=False
                )
        except ValueError as error:
            raise wrong from error
        table = outline.get_output_embeddings()
        linears = [m for m in outline.modules() if isinstance(m, torch.nn.Linear) and m != table]
        total = sum(parameter.numel() for parameter in outline.parameters())
        return ModelSize(total, min(sum(linear.weight.numel() for linear in linears), total))

    @override
    def nearest_placement(self, placement: Placement) -> Placement:
        return placement.for_transformers()

    @override
    def read_weights(self, report: Report) -> Any:
        import transformers

        name, placement = self.identity.name, self.placement
        report("Reading the weights", 0.0)
        free = free_bytes(placement.device)
        first = next(iter(free))
        options: dict[str, Any] = {"device_map": first}
        if len(free) > 1 and free[first] < needed_bytes(self.residence.size, placement):
            options = {"device_map": "auto", "max_memory": {d.index: b for d, b in free.items()}}
        if placement.uses_library:
            options["quantization_config"] = transformers_quantisation(placement)
        transformers.logging.set_verbosity_error()  # its report of spare tensors is judged below
        try:
            with explain_out_of_memory(f"loading {name}", "Choose a smaller model or --precision."):
                network, found = getattr(transformers, self.loader).from_pretrained(
                    self._folder,
                    config=self.config,
                    dtype=placement.dtype,
                    trust_remote_code=False,
                    use_kernels=False,  # on a GPU it would fetch them from the hub
                    use_safetensors=True,
                    output_loading_info=True,
                    **options,
                )
        except (OSError, ValueError, RuntimeError, SafetensorError) as error:
            raise PlaygroundError(
                f"Cannot load {name} ({first_line(error)[:160]}). Download it again."
            ) from error
        if found["missing_keys"]:
            raise PlaygroundError(
                f"{name} lacks the tensor {min(found['missing_keys'])}. Download it again, or "
                "choose a checkpoint with a language-model head."
            )
        for key in sorted(found["unexpected_keys"]):
            if not any(spare in key for spare in self.spare_tensors):
                raise PlaygroundError(
                    f"{name} has a tensor that its config.json does not explain ({key}). Choose "
                    "an unquantised checkpoint."
                )
        mend_odd_shapes(network)
        return network
