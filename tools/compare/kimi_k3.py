"""Kimi K3's text model, which transformers lacks: its tensors, and a plain forward pass over a whole sequence.

Given Kimi-Linear's config the same code is Kimi-Linear, and is checked against transformers as that. What K3 adds
(attention residuals, latent experts, SiTU, the bounded decay, the gates and the query rank) has no such check.
"""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

PREFIX = "language_model."
MXFP4_VALUES = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6, -0.0, -0.5, -1, -1.5, -2, -3, -4, -6])


def tensor_shapes(c: dict[str, Any]) -> dict[str, tuple[int, ...]]:
    """By name without the prefix, with each expert's matrices unpacked."""
    hidden, linear = c["hidden_size"], c["linear_attn_config"]
    heads, width, channels = linear["num_heads"], linear["head_dim"], linear["num_heads"] * linear["head_dim"]
    latent, inner = c["routed_expert_hidden_size"], c["moe_intermediate_size"]
    keys, shared, values = (
        c["num_attention_heads"] * c[key] for key in ("qk_nope_head_dim", "qk_rope_head_dim", "v_head_dim")
    )
    shapes: dict[str, tuple[int, ...]] = {}

    def add(scope: str, **weights: tuple[int, ...]) -> None:
        shapes.update({f"{scope}{name}.weight": shape for name, shape in weights.items()})

    def add_gated(scope: str, size: int) -> None:
        add(scope, gate_proj=(size, hidden), up_proj=(size, hidden), down_proj=(hidden, size))

    add("", lm_head=(c["vocab_size"], hidden))
    add("model.", embed_tokens=(c["vocab_size"], hidden), norm=(hidden,))
    add("model.output_attn_res_", norm=(hidden,), proj=(1, hidden))
    for layer in range(c["num_hidden_layers"]):
        scope = f"model.layers.{layer}."
        at, moe = scope + "self_attn.", scope + "block_sparse_moe."
        add(scope, input_layernorm=(hidden,), post_attention_layernorm=(hidden,))
        for mix in ("self_attention_res_", "mlp_res_"):
            add(scope + mix, norm=(hidden,), proj=(1, hidden))
        if layer + 1 in linear["kda_layers"]:
            for part in "qkv":
                add(at + part, _proj=(channels, hidden), _conv1d=(channels, 1, linear["short_conv_kernel_size"]))
            add(at, f_a_proj=(width, hidden), f_b_proj=(channels, width), b_proj=(heads, hidden))
            add(at, g_proj=(channels, hidden), o_norm=(width,), o_proj=(hidden, channels))
            shapes |= {at + "dt_bias": (channels,), at + "A_log": (width,)}  # the release pads A_log so
        else:
            rank, compressed = c["q_lora_rank"], c["kv_lora_rank"]
            add(at, q_a_proj=(rank, hidden), q_a_layernorm=(rank,), q_b_proj=(keys + shared, rank))
            add(at, kv_a_proj_with_mqa=(compressed + c["qk_rope_head_dim"], hidden), kv_a_layernorm=(compressed,))
            add(at, kv_b_proj=(keys + values, compressed), g_proj=(values, hidden), o_proj=(hidden, values))
        if layer < c["first_k_dense_replace"]:
            add_gated(scope + "mlp.", c["intermediate_size"])
            continue
        add(moe, gate=(c["num_experts"], hidden))
        shapes[moe + "gate.e_score_correction_bias"] = (c["num_experts"],)
        add(moe + "routed_expert_", down_proj=(latent, hidden), norm=(latent,), up_proj=(hidden, latent))
        add_gated(moe + "shared_experts.", c["num_shared_experts"] * inner)
        for expert in range(c["num_experts"]):
            add(f"{moe}experts.{expert}.", w1=(inner, latent), w3=(inner, latent), w2=(latent, inner))
    return shapes


class Reference:
    """Called with ids, gives every position's logits. `tensors` are as published."""

    def __init__(self, config: dict[str, Any], tensors: dict[str, Tensor]) -> None:
        self.c = config.get("text_config", config)
        self.tensors = {name.removeprefix(PREFIX): tensor for name, tensor in tensors.items()}

    def weight(self, name: str) -> Tensor:
        if name + ".weight" in self.tensors:
            return self.tensors[name + ".weight"].float()
        pairs = self.tensors[name + ".weight_packed"].long()
        scales = 2.0 ** (self.tensors[name + ".weight_scale"].float() - 127)
        return MXFP4_VALUES[torch.stack([pairs & 15, pairs >> 4], -1).flatten(1)] * scales.repeat_interleave(32, 1)

    def project(self, x: Tensor, *names: str) -> Tensor:
        for name in names:
            x = x @ self.weight(name).T
        return x

    def norm(self, x: Tensor, name: str) -> Tensor:
        return F.rms_norm(x, x.shape[-1:], self.weight(name), self.c["rms_norm_eps"])

    def gated(self, x: Tensor, scope: str, names: tuple[str, ...] = ("gate_proj", "up_proj", "down_proj")) -> Tensor:
        gate, up = self.project(x, scope + names[0]), self.project(x, scope + names[1])
        if self.c["hidden_act"] == "silu":
            return self.project(F.silu(gate) * up, scope + names[2])
        beta, linear_beta = self.c["activation_situ_beta"], self.c["activation_situ_linear_beta"]
        active = beta * (gate / beta).tanh() * gate.sigmoid() * linear_beta * (up / linear_beta).tanh()
        return self.project(active, scope + names[2])

    def kda(self, x: Tensor, at: str) -> Tensor:
        linear = self.c["linear_attn_config"]
        heads, width = linear["num_heads"], linear["head_dim"]

        def convolved(part: str) -> Tensor:
            taps = self.weight(f"{at}{part}_conv1d")
            padded = F.pad(self.project(x, f"{at}{part}_proj").T, (taps.shape[-1] - 1, 0))
            return F.silu(F.conv1d(padded, taps, groups=len(taps))).T.unflatten(1, (heads, width))

        q, k, v = map(convolved, "qkv")
        q, k = (each * (each.square().sum(-1, keepdim=True) + 1e-6).rsqrt() for each in (q, k))
        z = self.project(x, at + "f_a_proj", at + "f_b_proj") + self.tensors[at + "dt_bias"].float()
        z, rate = z.unflatten(1, (heads, width)), self.tensors[at + "A_log"].float().flatten()[:heads, None].exp()
        bound = linear.get("gate_lower_bound")
        decay = (bound * (rate * z).sigmoid() if bound else -rate * F.softplus(z)).exp()
        beta = self.project(x, at + "b_proj").sigmoid()
        state, out = torch.zeros(heads, width, width), torch.zeros_like(v)
        for t in range(len(x)):
            state = decay[t, :, :, None] * state
            surprise = v[t] - torch.einsum("hk,hkv->hv", k[t], state)
            state = state + torch.einsum("h,hk,hv->hkv", beta[t], k[t], surprise)
            out[t] = torch.einsum("hk,hkv->hv", q[t], state) * width**-0.5
        gates = [at + "g_proj"] if linear.get("use_full_rank_gate") else [at + "g_a_proj", at + "g_b_proj"]
        return self.project(self.norm(out, at + "o_norm").flatten(1) * self.project(x, *gates).sigmoid(), at + "o_proj")

    def mla(self, x: Tensor, at: str) -> Tensor:
        c, heads = self.c, self.c["num_attention_heads"]
        if c["q_lora_rank"]:
            q = self.project(self.norm(self.project(x, at + "q_a_proj"), at + "q_a_layernorm"), at + "q_b_proj")
        else:
            q = self.project(x, at + "q_proj")
        latent, shared = self.project(x, at + "kv_a_proj_with_mqa").split([c["kv_lora_rank"], c["qk_rope_head_dim"]], 1)
        expanded = self.project(self.norm(latent, at + "kv_a_layernorm"), at + "kv_b_proj").unflatten(1, (heads, -1))
        k, v = expanded.split([c["qk_nope_head_dim"], c["v_head_dim"]], 2)
        k = torch.cat([k, shared[:, None].expand(-1, heads, -1)], 2)
        q, k, v = (each.transpose(0, 1) for each in (q.unflatten(1, (heads, -1)), k, v))
        out = F.scaled_dot_product_attention(q, k, v, is_causal=True).transpose(0, 1).flatten(1)
        if c.get("mla_use_output_gate"):
            out = out * self.project(x, at + "g_proj").sigmoid()
        return self.project(out, at + "o_proj")

    def mixture(self, x: Tensor, moe: str) -> Tensor:
        c, is_latent = self.c, "routed_expert_hidden_size" in self.c
        scores = self.project(x, moe + "gate").sigmoid()
        biased = scores + self.tensors[moe + "gate.e_score_correction_bias"].float()
        shares = scores * torch.zeros_like(scores).scatter(1, biased.topk(c["num_experts_per_token"]).indices, 1)
        shares = shares / shares.sum(1, keepdim=True) * c["routed_scaling_factor"]
        u = self.project(x, moe + "routed_expert_down_proj") if is_latent else x
        each = [self.gated(u, f"{moe}experts.{e}.", ("w1", "w3", "w2")) for e in range(c["num_experts"])]
        routed = torch.einsum("te,etw->tw", shares, torch.stack(each))
        if is_latent:
            routed = self.project(self.norm(routed, moe + "routed_expert_norm"), moe + "routed_expert_up_proj")
        return routed + self.gated(x, moe + "shared_experts.")

    def __call__(self, ids: Tensor) -> Tensor:
        c, block = self.c, self.c.get("attn_res_block_size")
        finished: list[Tensor] = []

        def mix(partial: Tensor, name: str) -> Tensor:
            if not block:
                return partial
            sums = torch.stack([*finished, partial])
            return (self.project(self.norm(sums, name + "_res_norm"), name + "_res_proj").softmax(0) * sums).sum(0)

        p = self.weight("model.embed_tokens")[ids]
        for layer in range(c["num_hidden_layers"]):
            scope = f"model.layers.{layer}."
            x = self.norm(mix(p, scope + "self_attention"), scope + "input_layernorm")
            if block and layer % block == 0:
                finished.append(p)
                p = torch.zeros_like(p)
            p = p + (self.kda if layer + 1 in c["linear_attn_config"]["kda_layers"] else self.mla)(
                x, scope + "self_attn."
            )
            x = self.norm(mix(p, scope + "mlp"), scope + "post_attention_layernorm")
            is_dense = layer < c["first_k_dense_replace"]
            p = p + (self.gated(x, scope + "mlp.") if is_dense else self.mixture(x, scope + "block_sparse_moe."))
        return self.project(self.norm(mix(p, "model.output_attn"), "model.norm"), "lm_head")
