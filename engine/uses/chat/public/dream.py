"""Dream: Qwen2 with full attention, whose rows still predict the next position."""

from engine.core.settings import Settings
from engine.uses.chat.public.masked_decoder import MaskedDecoderSpec

DREAM = MaskedDecoderSpec(
    name="dream",
    stock_type="qwen2",
    # Its authors use no blocks, but end tokens then flood the canvas and answers come out empty.
    defaults=Settings(sampler="entropy", schedule="floored", creativity=0.2, top_p=0.95),
    attention="full",
    mask_token="<|mask|>",
    stop_tokens=("<|im_end|>",),
    context=2048,
    logit_shift=1,
    ranks_after_temperature=True,
)

FAMILIES = (DREAM.as_family(lambda source: source.model_type == "Dream"),)
