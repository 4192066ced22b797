"""Writes a SmolLM2 checkpoint as a Q8_0 GGUF file, so that llama.cpp can run the same weights."""

from pathlib import Path

import gguf
from safetensors import safe_open

from engine.models.hub import model_folder, read_object
from engine.models.weights import Checkpoint


def write_gguf(name: str, output: Path) -> None:
    """Writes a Llama-style model in llama.cpp's format, at Q8_0."""
    folder = model_folder(name)
    checkpoint, writer = Checkpoint(folder), gguf.GGUFWriter(output, "llama")
    config = checkpoint.config
    writer.add_block_count(config.num_hidden_layers)
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_rope_freq_base(config.rope_parameters["rope_theta"])
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    _add_tokenizer(writer, folder, config.eos_token_id)

    half_head = config.hidden_size // config.num_attention_heads // 2
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    for path, key in checkpoint.files.values():
        with safe_open(path, "pt") as file:
            tensor = file.get_tensor(key).float()
        if key.endswith(("q_proj.weight", "k_proj.weight")):  # llama.cpp rotates adjacent pairs
            tensor = tensor.unflatten(0, (-1, 2, half_head)).transpose(1, 2).flatten(0, 2)
        kind = gguf.GGMLQuantizationType["Q8_0" if tensor.ndim == 2 else "F32"]
        theirs = str(names.get_name(key, try_suffixes=(".weight",)))
        writer.add_tensor(theirs, gguf.quantize(tensor.numpy(), kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _add_tokenizer(writer: gguf.GGUFWriter, folder: Path, end_id: int) -> None:
    tokenizer = read_object(folder / "tokenizer.json")
    vocabulary, merges = tokenizer["model"]["vocab"], tokenizer["model"]["merges"]
    tokens = sorted(vocabulary, key=vocabulary.get)
    special = {token["content"] for token in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType["CONTROL" if t in special else "NORMAL"] for t in tokens]
    )
    writer.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in merges])
    writer.add_eos_token_id(end_id)
    writer.add_add_bos_token(False)
    writer.add_chat_template(read_object(folder / "tokenizer_config.json")["chat_template"])
