"""Downloads a SmolLM2 model and writes it as an 8-bit GGUF file, without torch.

It runs in its own virtual environment, and so imports nothing from this repository.
"""

import json
import sys
from pathlib import Path

import gguf
import numpy as np
import safetensors
from huggingface_hub import snapshot_download

FILES = ["config.json", "tokenizer.json", "model.safetensors"]
EIGHT_BITS = gguf.GGMLQuantizationType.Q8_0


def main(name: str, downloads: str, target: str) -> None:
    folder = Path(snapshot_download(name, allow_patterns=FILES, local_dir=downloads))
    config = json.loads((folder / "config.json").read_bytes())
    unfinished = Path(f"{target}.part")
    writer = gguf.GGUFWriter(unfinished, "llama")
    add_sizes(writer, config)
    add_vocabulary(writer, config, json.loads((folder / "tokenizer.json").read_bytes()))
    add_weights(writer, config, (folder / "model.safetensors").read_bytes())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    unfinished.replace(target)


def add_sizes(writer: gguf.GGUFWriter, config: dict) -> None:
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])


def add_vocabulary(writer: gguf.GGUFWriter, config: dict, tokenizer: dict) -> None:
    ids = tokenizer["model"]["vocab"]
    tokens = sorted(ids, key=ids.get)
    special = {token["content"] for token in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if each in special else gguf.TokenType.NORMAL for each in tokens]
    )
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)


def add_weights(writer: gguf.GGUFWriter, config: dict, stored: bytes) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    head_size = config["hidden_size"] // config["num_attention_heads"]
    for stored_name, tensor in sorted(safetensors.deserialize(stored)):
        name, values = names.get_name(stored_name, try_suffixes=[".weight"]), as_floats(tensor)
        if name.endswith(("attn_q.weight", "attn_k.weight")):
            values = interleave_halves(values, head_size)
        if values.ndim == 1:
            writer.add_tensor(name, values)
        else:
            writer.add_tensor(name, gguf.quantize(values, EIGHT_BITS), raw_dtype=EIGHT_BITS)


def as_floats(tensor: dict) -> np.ndarray:
    """numpy has no bfloat16, but one is the upper half of a float32."""
    if tensor["dtype"] != "BF16":
        sys.exit(f"expected BF16 weights, and found {tensor['dtype']}")
    upper_halves = np.frombuffer(tensor["data"], "<u2").astype(np.uint32)
    return (upper_halves << 16).view(np.float32).reshape(tensor["shape"])


def interleave_halves(rows: np.ndarray, head_size: int) -> np.ndarray:
    """The stored model rotates row i of a head with row i + half; llama.cpp rotates neighbours."""
    order = np.arange(head_size).reshape(2, -1).T.ravel()
    return rows.reshape(-1, head_size, rows.shape[1])[:, order].reshape(rows.shape)


if __name__ == "__main__":
    main(*sys.argv[1:])
