"""The vision transformer (arXiv 2010.11929), with stochastic depth (arXiv 1603.09382).

Its sites are grids of patch tokens: "stem" before positions are added, and a stage after each
quarter of the blocks. The last stage comes one block early, since no gradient need reach a patch
after the last attention. In training, a stage first taps the class token and the registers, as a
grid of one row, so that whatever mixes the patches mixes them too.
"""

import dataclasses
import functools
import math
from typing import Any, Literal

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import DTypeLike

from randms.models.bicubic import resize
from randms.models.layers import HEAD, Tap, apply_fixed, no_tap

_NORMAL = nn.initializers.normal(0.02)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Architecture:
    """What tells one ViT from another. The defaults are DeiT's."""

    width: int
    depth: int
    heads: int
    hidden: int  # The width inside a block's MLP.
    patch: int
    grid: tuple[int, int]  # The rows and columns of stored positions.
    registers: int = 0
    layer_scale: bool = False
    epsilon: float = 1e-6
    antialias: bool = False  # How positions are resized.
    # The class token, the patches' mean, both, or what a learned query attends to.
    pool: Literal["token", "mean", "both", "attention"] = "token"
    norm_after_pool: bool = False
    tanh_gelu: bool = False

    @property
    def tokens(self) -> int:
        """How many come before the patches: the class token, and the registers."""
        return 0 if self.pool == "attention" else 1 + self.registers

    @property
    def stages(self) -> dict[int, str]:
        """The site that follows so many blocks."""
        ends = {min(math.ceil(self.depth * quarter / 4), self.depth - 1) for quarter in range(1, 5)}
        return {end: f"stage{i}" for i, end in enumerate(sorted(ends - {0}), 1)}


class Transformer(nn.Module):
    """A ViT of the architecture that a subclass gives."""

    num_classes: int
    dtype: DTypeLike = jnp.float32
    drop_path: float = (
        0.0  # How often the last block's branches are skipped. The first's never are.
    )

    def __post_init__(self) -> None:
        if not 0 <= self.drop_path < 1:
            raise ValueError(f"drop_path must be at least 0 and below 1; got {self.drop_path}")
        super().__post_init__()

    @nn.compact
    def __call__(
        self, x: Array, *, train: bool, tap: Tap = no_tap, keys: Array | None = None
    ) -> Array:
        """`keys` has a PRNG key for each image, from which alone its skipped branches follow."""
        vit = self.architecture(*x.shape[1:3])
        x = self._part("patches", Patches(vit, self.dtype, parent=None), x)
        x = tap("stem", x)
        grid = x.shape[1:3]
        x = self._part("tokens", Tokens(vit, parent=None), x)

        gates = self._gates(keys, vit.depth) if train and self.drop_path else None
        for i in range(vit.depth):
            name = f"block{i}"
            gate = gates[:, i] if gates is not None and self.learns(name) else None
            x = self._part(name, Block(vit, parent=None), x, gate)
            if site := vit.stages.get(i + 1):
                tokens, patches = jnp.split(x, [vit.tokens], 1)
                if train and vit.tokens:
                    tokens = tap(site, tokens[:, None])[:, 0]
                tapped = tap(site, patches.reshape(-1, *grid, vit.width))
                x = jnp.concatenate([tokens, tapped.reshape(patches.shape)], 1)

        pooled = tap("pooled", self._part("pool", Pool(vit, parent=None), x))
        return nn.Dense(self.num_classes, kernel_init=self.head_init(), name=HEAD)(pooled)

    @nn.nowrap
    def architecture(self, height: int, width: int) -> Architecture:
        raise NotImplementedError

    @nn.nowrap
    def learns(self, part: str) -> bool:
        return True

    @nn.nowrap
    def head_init(self) -> nn.initializers.Initializer:
        return _NORMAL

    @nn.nowrap
    def depth_of(self, path: tuple[str, ...]) -> int:
        """0 for the head and the last norm, 1 for the last block, and so on to the embeddings."""
        depth = self.architecture(1, 1).depth
        if path[0].startswith("block"):
            return depth - int(path[0].removeprefix("block"))
        return 0 if path[0] in (HEAD, "pool") else depth + 1

    @nn.nowrap
    def decays(self, path: tuple[str, ...]) -> bool:
        """Whether weight decay suits a parameter: not tokens, positions, scales or biases."""
        return path[-1] == "kernel"

    @nn.nowrap
    def _part(self, name: str, part: nn.Module, *inputs: Any) -> Array:
        if self.learns(name):
            return part.clone(parent=self, name=name)(*inputs)
        return apply_fixed(self, name, part, *inputs)

    @nn.nowrap
    def _gates(self, keys: Array | None, depth: int) -> Array:
        """Each branch's factor, (batch, depth, 2): 0 if it is skipped, and 1 on average."""
        if keys is None:
            raise ValueError(f"drop_path={self.drop_path} needs `keys` in training, one an image")
        kept = 1 - jnp.linspace(0, self.drop_path, depth)[:, None]
        return jax.vmap(lambda key: jax.random.bernoulli(key, kept, (depth, 2)) / kept)(keys)


class ViTTiny(Transformer):
    """DeiT-Ti (arXiv 2012.12877), a vision transformer that starts from scratch."""

    drop_path: float = 0.1
    patch: int | None = None  # If unset, the least of 4, 8, 16, … that gives at most 196 patches.
    width: int = 192
    depth: int = 12
    heads: int = 3

    def __post_init__(self) -> None:
        for option in ("patch", "width", "depth", "heads"):
            if (value := getattr(self, option)) is not None and value < 1:
                raise ValueError(f"{option} must be at least 1; got {value}")
        if self.width % self.heads:
            raise ValueError(f"heads={self.heads} must divide width={self.width}")
        super().__post_init__()

    @nn.nowrap
    def architecture(self, height: int, width: int) -> Architecture:
        patch = self.patch or 4
        while self.patch is None and math.prod(_grid(height, width, patch)) > 196:
            patch *= 2
        return Architecture(
            width=self.width,
            depth=self.depth,
            heads=self.heads,
            hidden=4 * self.width,
            patch=patch,
            grid=_grid(height, width, patch),
        )


class ViTSmall(ViTTiny):
    """DeiT-S (arXiv 2012.12877), a vision transformer that starts from scratch."""

    width: int = 384
    heads: int = 6


class Patches(nn.Module):
    """Images to a grid of tokens. A side that the patch does not divide is stretched to fit."""

    vit: Architecture
    dtype: DTypeLike

    @nn.compact
    def __call__(self, x: Array) -> Array:
        patch = self.vit.patch
        rows, columns = _grid(x.shape[1], x.shape[2], patch)
        x = resize(x, (rows * patch, columns * patch)).astype(self.dtype)
        x = jnp.broadcast_to(x, (*x.shape[:3], 3))
        x = x.reshape(-1, rows, patch, columns, patch * 3).swapaxes(2, 3)
        return _dense("projection", x.reshape(-1, rows, columns, patch**2 * 3), self.vit.width)


class Tokens(nn.Module):
    """A grid to a sequence: the class token, the registers, and the patches with positions."""

    vit: Architecture

    @nn.compact
    def __call__(self, x: Array) -> Array:
        batch, rows, columns, width = x.shape
        positions = self.param("positions", _NORMAL, (1, *self.vit.grid, width))
        x += resize(positions, (rows, columns), antialias=self.vit.antialias).astype(x.dtype)
        x = x.reshape(batch, rows * columns, width)
        if not self.vit.tokens:
            return x
        leading = self.param("leading", _NORMAL, (self.vit.tokens, width))
        return jnp.concatenate([lax.broadcast(leading.astype(x.dtype), [batch]), x], 1)


class Block(nn.Module):
    vit: Architecture

    @nn.compact
    def __call__(self, x: Array, gates: Array | None) -> Array:
        vit = self.vit
        norm = functools.partial(_norm, epsilon=vit.epsilon)

        def scaled(branch: int, y: Array) -> Array:
            if vit.layer_scale:
                scale = self.param(f"scale{branch}", nn.initializers.ones, (vit.width,))
                y *= scale.astype(y.dtype)[None, None]
            return y if gates is None else y * gates[:, branch - 1, None, None].astype(y.dtype)

        y = _attention(_dense("qkv", norm("norm1", x), 3 * vit.width), vit.heads)
        x += scaled(1, _dense("projection", y, vit.width))
        return x + scaled(2, _mlp(vit, norm("norm2", x)))


class Pool(nn.Module):
    """The last norm, and what the head sees of the tokens, in float32."""

    vit: Architecture

    @nn.compact
    def __call__(self, x: Array) -> Array:
        vit, x = self.vit, x.astype(jnp.float32)
        if not vit.norm_after_pool:
            x = _norm("norm", x, epsilon=vit.epsilon)
        if vit.pool == "attention":
            query = _dense("query", self.param("probe", _NORMAL, (1, vit.width)), vit.width)
            both = _dense("kv", x, 2 * vit.width).reshape(*x.shape[:2], 2, vit.heads, -1)
            logits = (both[:, :, 0] * query.reshape(1, 1, vit.heads, -1)).sum(-1, keepdims=True)
            y = (jax.nn.softmax(logits * both.shape[-1] ** -0.5, 1) * both[:, :, 1]).sum(1)
            y = _dense("projection", y.reshape(-1, vit.width), vit.width)
            return y + _mlp(vit, _norm("norm2", y, epsilon=vit.epsilon))
        token, mean = x[:, 0], x[:, vit.tokens :].mean(1)
        x = jnp.concatenate({"token": [token], "mean": [mean], "both": [token, mean]}[vit.pool], 1)
        return _norm("norm", x, epsilon=vit.epsilon) if vit.norm_after_pool else x


def _attention(qkv: Array, heads: int) -> Array:
    batch, length, width = *qkv.shape[:2], qkv.shape[2] // 3
    q, k, v = qkv.reshape(batch, length, 3, heads, width // heads).transpose(2, 0, 3, 1, 4)
    logits = (q * (width // heads) ** -0.5) @ k.mT
    weights = jax.nn.softmax(logits.astype(jnp.float32)).astype(v.dtype)
    return (weights @ v).swapaxes(1, 2).reshape(batch, length, width)


def _mlp(vit: Architecture, x: Array) -> Array:
    x = _dense("up", x, vit.hidden)
    x = nn.gelu(x) if vit.tanh_gelu else x * (1 + lax.erf(x * math.sqrt(0.5))) / 2
    return _dense("down", x, vit.width)


def _dense(name: str, x: Array, features: int) -> Array:
    # Not DeiT's deviation of 0.02: from that, twelve blocks hardly learn after a short warm-up.
    init = nn.initializers.xavier_uniform()
    return nn.Dense(features, dtype=x.dtype, kernel_init=init, name=name)(x)


def _norm(name: str, x: Array, *, epsilon: float) -> Array:
    return nn.LayerNorm(epsilon, dtype=x.dtype, name=name)(x)


def _grid(height: int, width: int, patch: int) -> tuple[int, int]:
    return math.ceil(height / patch), math.ceil(width / patch)
