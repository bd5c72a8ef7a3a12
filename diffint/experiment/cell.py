"""A cell: one fully resolved point of a sweep."""

import hashlib
import json
import math
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

Count = Annotated[int, Field(ge=1, strict=True)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False, strict=True)]

NETWORKS = ("relu", "unet")
SCORELESS = ("fresh", "cut", "training", "resample")
BASELINES = (*SCORELESS, "gaussian")
# Each feature network, with the names of its Fréchet distance and its kernel distance.
FEATURE_METRICS = {
    "reference": ("fid", "kid"),
    "inception": ("fd-inception", "kid-inception"),
    "random": ("fd-random", "kid-random"),
}
POINT_METRICS = ("w1", "w2", "memorisation", "denoising-loss")


class Cell(BaseModel):
    """Everything that decides one row of results. Each description is its documentation."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    source: str = Field(
        description="A scene, a pretrained generator, a measure of known dimension, or `file`"
    )
    d: Count | None = Field(
        None, description="Free latents, or a measure's dimension; a label for `file`"
    )
    n: Count = Field(description="Training points: the first n of the pool")
    model: Literal[
        "relu", "unet", "empirical", "fresh", "cut", "training", "resample", "gaussian"
    ] = Field(
        "relu",
        description="`relu`, `unet`, `empirical`, or one of the baselines",
    )
    variant: str = Field("main", description="A label that tells this grid's rows from another's")
    repeat: int = 0
    seed: int = Field(0, ge=0, strict=True, description="Every other seed derives from this one")

    pool: Count | None = Field(
        None,
        description="Points drawn for training; by default 10,000, or all that a file can spare",
    )
    held_out: Count = Field(1000, description="Points drawn after the pool, and never trained on")
    redraw: bool = Field(True, description="Draw new data for each repeat")
    size: Count = Field(28, description="Side of a generated image")
    latents: Literal["matched", "zeroed"] = Field(
        "matched",
        description="`zeroed` sets the first 128 − d latents to 0; "
        "`matched` also scales the rest by √(128/d)",
    )
    D: Count | None = Field(None, description="A measure's ambient dimension")
    curved: bool = Field(False, description="Bend a measure through all D coordinates")
    parameters: dict[str, int | float] = Field(
        {}, description="A measure's own, such as `{tail = 5}` or `{noise = 0.01}`"
    )
    path: str | None = Field(
        None, description="For `file`: an array, a table or a folder of images"
    )
    columns: tuple[str, ...] | None = Field(
        None, description='For a table: a list of the columns to use, such as `["x:z"]`'
    )

    schedule: Literal["ou", "ddpm", "prescribed"] = Field(
        "ou",
        description="`ou`: β = 1 on the paper's partition; `ddpm`: DDPM's; "
        "`prescribed`: the partition from `prescribe`",
    )
    T: Positive = Field(5.0, description="For `ou`: the last time")
    delta0: Positive = Field(1e-3, description="For `ou`: the first time")
    kappa: Positive = Field(0.1, description="The partition's κ; for `prescribed`, its cap")
    p: Positive = Field(1.0, description="For `prescribed`: the order of W_p")
    q: Positive = Field(4.0, description="For `prescribed`: the order of the finite moment")
    assumed_d: Positive | None = Field(
        None, description="For `prescribed`: the d to prescribe for, if not the source's"
    )

    epochs: Positive = Field(128.0, description="Passes over the training set")
    steps: int | None = Field(
        None, ge=0, strict=True, description="Steps of Adam, in place of `epochs`"
    )
    batch_size: Count = Field(256, description="Points in a step")
    learning_rate: Positive = Field(2e-3, description="Adam's peak rate")
    anneal: bool = Field(True, description="Warm the rate up and lower it to zero")
    loss: Literal["denoising", "monte-carlo", "ddpm"] = Field(
        "denoising", description="`denoising`, the paper's (7); `monte-carlo`, its (8); or `ddpm`"
    )
    draws: Count | None = Field(None, description="For `monte-carlo`: fixed draws at each time")
    precondition: bool = Field(True, description="Let the network correct the fitted Gaussian")
    width: Count = Field(256, description="For `relu`: units in a hidden layer")
    depth: Count = Field(4, description="For `relu`: the number of affine maps")
    predict: Literal["noise", "point"] = Field(
        "noise", description="For `relu`: correct the `noise`, or guess the clean `point`"
    )
    rank: Count = Field(384, description="For `relu`: the most principal axes to work along")
    widths: tuple[Count, ...] = Field(
        (32, 64, 128, 256), description="For `unet`: channels at each level"
    )
    attention: tuple[int, ...] = Field(
        (1,), description="For `unet`: levels with attention, from 0"
    )
    blocks: Count = Field(2, description="For `unet`: residual blocks at each level")

    compile: bool = Field(
        False, description="For `unet` on a recent GPU: spend minutes on `torch.compile`"
    )

    method: Literal["exponential", "euler", "ancestral", "ode"] = Field(
        "exponential", description="The step rule: `exponential`, `euler`, `ancestral` or `ode`"
    )
    sampling_steps: Count | None = Field(
        None, description="Sample on this many steps, spaced like the grid's own"
    )
    denoise: bool = Field(
        False, description="For `ancestral` and `ode`: one more step, to t = 0, removes the noise"
    )
    samples: Annotated[Count, Field(ge=2)] = Field(256, description="Points generated")
    reference: Annotated[Count, Field(ge=2)] = Field(
        256, description="Held-out points that they are compared with"
    )
    metrics: tuple[str, ...] = Field(
        ("w2", "memorisation"), min_length=1, description="What to measure"
    )

    bfloat16: bool = Field(
        False,
        description="Where the hardware is faster for it, round to bfloat16 inside `relu` "
        "training, the `cifar` generator and Inception",
    )
    weights: str | None = Field(
        None, description="A folder of pretrained weights, in place of downloads"
    )
    rehearsal: bool = Field(
        False, description="Accept untrained weights, and mark every row as no result"
    )

    @model_validator(mode="after")
    def _check(self) -> Self:
        known = [*(name for pair in FEATURE_METRICS.values() for name in pair), *POINT_METRICS]
        if unknown := [metric for metric in self.metrics if metric not in known]:
            raise ValueError(f"metrics has {unknown[0]!r}; choose from {', '.join(known)}")
        # The floor's points must not be among those that it is compared with.
        uses_fresh = self.model in ("fresh", "cut")
        needed = self.reference + (self.samples if uses_fresh else 0)
        if needed > self.held_out:
            raise ValueError(
                f"held_out={self.held_out} is too few: reference={self.reference}"
                + (f" and samples={self.samples} of fresh data" if uses_fresh else "")
                + f" need {needed}"
            )
        if (self.loss == "monte-carlo") != (self.draws is not None):
            raise ValueError("draws goes with loss='monte-carlo', and with no other loss")
        if self.denoise and self.method not in ("ancestral", "ode"):
            raise ValueError(f"denoise needs method 'ancestral' or 'ode', got {self.method!r}")
        return self

    @property
    def training_steps(self) -> int:
        """Steps of Adam. An epoch drops its last, short batch."""
        if self.model not in NETWORKS:
            return 0
        if self.steps is not None:
            return self.steps
        return math.ceil(self.epochs * (self.n // self.batch_size or self.n / self.batch_size))

    @property
    def feature_networks(self) -> list[str]:
        """The feature networks that the metrics need."""
        return [name for name, pair in FEATURE_METRICS.items() if set(pair) & set(self.metrics)]

    @property
    def rounding(self) -> dict[str, bool]:
        """What `bfloat16` adds to the fields of a stage that it changes."""
        return {"bfloat16": True} if self.bfloat16 else {}

    def pick(self, *names: str) -> dict[str, Any]:
        """Some fields, by name."""
        return {name: getattr(self, name) for name in names}

    def seed_for(self, purpose: str, *fields: object) -> int:
        """A seed that depends on this purpose and these values, and on nothing else."""
        return int(digest([self.seed, purpose, *fields])[:15], 16)

    def __str__(self) -> str:
        fields = self.pick("d", "D", "n", "repeat")
        numbers = " ".join(f"{name}={value}" for name, value in fields.items() if value is not None)
        return f"{self.source} {self.model} {self.variant} {numbers}"


def digest(value: object) -> str:
    """A stable name for plain data."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:20]
