"""The learners' settings. The defaults are for users' own tasks; benchmarks take a preset."""

from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

from repertoire.core.settings import Count, NonNegative, Number, Positive, Settings, Share, Whole

_MAX_WIDTH = 8192


class LearnerSettings(Settings):
    """What every learner's settings have. A subclass adds `iteration_steps`, as a field or a
    property: the steps between a method's turns.
    """

    shape: ClassVar[tuple[str, ...]] = ("hidden",)
    """The settings that a library fixes."""

    name: str
    hidden: tuple[Count, ...] = Field((256, 256), min_length=1, max_length=32)
    discount: Share = 0.99

    if TYPE_CHECKING:

        @property
        def iteration_steps(self) -> int: ...

    @property
    def blocks(self) -> int:
        """How many times an iteration acts and then trains."""
        return 1

    @property
    def lanes(self) -> int:
        """How many copies of a task it acts in at once."""
        return 1

    @property
    def hold(self) -> int:
        """For how many steps its policies hold each action."""
        return 1

    def on_one_lane(self) -> Self:
        """The nearest settings for a single environment, such as an `Agent` is fed from."""
        return self

    @property
    def network(self) -> dict[str, Any]:
        return self.model_dump(mode="json", include=set(self.shape))

    @model_validator(mode="after")
    def _narrow_enough(self) -> Self:
        if max(self.hidden) > _MAX_WIDTH:
            raise ValueError(f"learner.hidden is limited to {_MAX_WIDTH} units a layer")
        return self


class PPOSettings(LearnerSettings):
    shape = ("hidden", "layer_norm")

    name: Literal["ppo"] = "ppo"
    hidden: tuple[Count, ...] = Field((200, 200, 200), min_length=1, max_length=32)
    """The widths of the trunk, which the policy and the value share."""
    layer_norm: bool = False
    """Standardise the first hidden layer's outputs. A mask cannot scale its own weights."""
    environments: Count = Field(4, le=4096)
    """Copies of the task that are stepped together."""
    rollout: Count = Field(128, le=100_000)
    """Steps in each copy per iteration."""
    epochs: Count = Field(4, le=1000)
    minibatch: Count = 64
    optimiser: Literal["rmsprop", "adam"] = "adam"
    learning_rate: Positive = 1.5e-4
    anneal: bool = True
    """Lower the learning rate linearly to zero over each task."""
    gae_lambda: Share = 0.95
    value_target: Literal["return", "gae"] = "gae"
    """The bootstrapped discounted return, or the advantage plus the old value."""
    advantage_epsilon: Positive = 0.1
    """Added to the deviation that advantages are divided by. A large one keeps a rollout in which
    nothing happened from being blown up into noise, which ends exploration or undoes a policy."""
    clip: Positive = 0.2
    max_gradient_norm: Positive = 5.0
    entropy_weight: NonNegative = 0.01
    initial_log_std: Number = -0.5
    """The first log deviation of continuous actions, which run from −1 to 1."""
    stickiness: Share = 0.8
    """While nothing is happening, the chance that a step reuses the last one's sampling noise."""
    patience: Whole = 2
    """Nothing counts as happening after this many rollouts with a constant reward and no
    termination, in a task that began that way."""
    scale_rewards: bool = True
    """Divide rewards by the root mean square of the task's discounted return."""
    scale_bonus: bool = False
    """Add a method's bonus before that scaling, so that it keeps its size beside the rewards."""
    bootstrap_truncation: bool = True
    """If false, a time limit counts as a terminal state."""

    @property
    def iteration_steps(self) -> int:
        return self.environments * self.rollout

    @property
    def lanes(self) -> int:
        return self.environments

    @property
    def network(self) -> dict[str, Any]:
        # A plain network is described as it is in libraries of format 1.
        return super().network if self.layer_norm else {"hidden": list(self.hidden)}

    def on_one_lane(self) -> Self:
        return self.model_copy(update={"environments": 1, "rollout": self.iteration_steps})

    @model_validator(mode="after")
    def _whole_minibatches(self) -> Self:
        if self.iteration_steps % self.minibatch:
            raise ValueError(
                f"learner.minibatch ({self.minibatch}) must divide learner.environments × "
                f"learner.rollout ({self.iteration_steps})"
            )
        return self


class SACSettings(LearnerSettings):
    shape = ("hidden", "layer_norm")

    name: Literal["sac"] = "sac"
    hidden: tuple[Count, ...] = Field((256, 256), min_length=1, max_length=32)
    """The widths of the actor and of each critic."""
    layer_norm: bool = True
    """LayerNorm and tanh, then leaky ReLU, as in Continual World. If false, ReLU throughout."""
    learning_rate: Positive = 1e-3
    batch: Count = Field(128, le=100_000)
    buffer: Count = 1_000_000
    target_smoothing: Share = 0.005
    random_steps: Whole = 1000
    """Steps of uniformly random actions at a task's start."""
    update_after: Whole = 1000
    block_steps: Count = 50
    """Steps between blocks of updates."""
    block_updates: Count = Field(50, le=10_000)
    iteration_steps: Count = 1000
    """Steps between a method's turns, such as embedding and retrieval."""
    initial_temperature: Positive = 1.0
    target_entropy: Number = -1.0
    """The entropy that the temperature aims at, for each entry of the action."""

    @property
    def blocks(self) -> int:
        return self.iteration_steps // self.block_steps

    @model_validator(mode="after")
    def _whole_blocks(self) -> Self:
        if self.iteration_steps % self.block_steps:
            raise ValueError(
                f"learner.block_steps ({self.block_steps}) must divide learner.iteration_steps "
                f"({self.iteration_steps})"
            )
        return self
