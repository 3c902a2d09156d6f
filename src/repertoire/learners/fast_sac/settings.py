"""The settings of `fast-sac`."""

from typing import Literal, Self

from pydantic import Field, model_validator

from repertoire.core.settings import Count, NonNegative, Number, Positive, Share, Whole
from repertoire.learners.settings import LearnerSettings


class FastSACSettings(LearnerSettings):
    shape = ("hidden", "critic_width", "critics", "atoms")

    name: Literal["fast-sac"] = "fast-sac"
    hidden: tuple[Count, ...] = Field((128, 128), min_length=1, max_length=32)
    """The actor's widths."""
    policy_gain: Positive = Field(1, exclude_if=lambda value: value == 1)
    """Multiplies the last frozen weights under a mask, when a library is made."""
    critic_width: Count = Field(128, le=8192)
    critics: Count = Field(1, le=2)
    """With two critics, the lower value is the target."""
    atoms: Whole = Field(0, le=1024, exclude_if=lambda value: not value)
    """The critic learns the chances of so many fixed returns; 0 for their mean alone."""
    environments: Count = Field(4, le=4096)
    """Copies of the task that are stepped together."""
    block_steps: Count = 128
    """Steps, over all copies, between blocks of updates."""
    block_updates: Count = Field(16, le=10_000)
    """Updates of the actor in a block. The critic has two for each."""
    iteration_steps: Count = 256
    """Steps between a method's turns."""
    batch: Count = Field(128, le=100_000)
    buffer: Count = 1_000_000
    recent_share: Share = Field(0, exclude_if=lambda value: not value)
    """This share of each batch is drawn from the newest fifth of the buffer."""
    random_steps: Whole = 1024
    """Steps of random actions at a task's start. Updates begin after them."""
    return_steps: Count = Field(3, le=100)
    """How many rewards a target sums before it trusts the critic."""
    action_steps: Count = Field(1, le=100, exclude_if=lambda value: value == 1)
    """The policy holds each continuous action for so many steps, in training and once stored."""
    noise_steps: Count = Field(1, le=100)
    """Exploration holds each draw of its noise for so many steps, within a block."""
    stall_steps: Whole = Field(0, exclude_if=lambda value: not value)
    """Some copies wander after so many of the policy's steps have shown no gain; 0 for never."""
    short_episode_steps: Whole = Field(0, exclude_if=lambda value: not value)
    """Early in a task whose episodes never terminate, most are cut at this length; 0 for never."""
    survival_discount: Share = Field(0, exclude_if=lambda value: not value)
    """Takes the place of `discount` if episodes terminate and nearly all steps pay; 0 for never."""
    learning_rate: Positive = 1e-3
    inherited_pace: Positive = Field(1.0, exclude_if=lambda value: value == 1)
    """Multiplies the learning rate while the networks go on from another task's."""
    averaging: Count = Field(1, le=1000, exclude_if=lambda value: value == 1)
    """The policy that is evaluated and stored is a running mean of about so many blocks' actors."""
    weight_decay: NonNegative = 1e-2
    """Only the critic's weights decay."""
    expectile: Number = Field(0.5, gt=0, lt=1, exclude_if=lambda value: value == 0.5)
    """The critic learns this expectile of its targets: 0.5 is their mean, and less is cautious."""
    target_smoothing: Share = 0.02
    """The target critic moves this share of the way to the critic at each update of the actor."""
    endless_smoothing: Share = Field(0, exclude_if=lambda value: not value)
    """Takes the place of `target_smoothing` until an episode has terminated; 0 for never."""
    reward_size: Positive = 0.2
    """Rewards are scaled to this root mean square."""
    initial_temperature: Positive = 0.01
    temperature_rate: Positive = 1e-3
    target_entropy: Number = -0.5
    """The entropy that the temperature aims at, for each entry of a continuous action."""
    entropy_share: Share = 0.4
    """The target for discrete actions, as a share of the greatest entropy."""
    anchoring: NonNegative = 1.0
    """How firmly a taught actor is held to its clone at first. It falls to 0 over the budget."""

    @property
    def blocks(self) -> int:
        return self.iteration_steps // self.block_steps

    @property
    def lanes(self) -> int:
        return self.environments

    @property
    def hold(self) -> int:
        return self.action_steps

    def on_one_lane(self) -> Self:
        return self.model_copy(update={"environments": 1})

    @model_validator(mode="after")
    def _enough_atoms(self) -> Self:
        if self.atoms == 1:
            raise ValueError("learner.atoms must be 0, or at least 2")
        return self

    @model_validator(mode="after")
    def _whole_blocks(self) -> Self:
        if self.iteration_steps % self.block_steps or self.block_steps % self.environments:
            raise ValueError(
                f"learner.environments ({self.environments}) must divide learner.block_steps "
                f"({self.block_steps}), and that learner.iteration_steps ({self.iteration_steps})"
            )
        if self.block_steps % (self.environments * self.action_steps):
            raise ValueError(
                f"learner.block_steps ({self.block_steps}) must be a multiple of "
                f"learner.environments ({self.environments}) times learner.action_steps "
                f"({self.action_steps})"
            )
        return self
