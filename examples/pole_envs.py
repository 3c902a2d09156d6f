"""CartPole with its physics as arguments."""

import gymnasium as gym
from gymnasium.envs.classic_control import CartPoleEnv


class Pole(CartPoleEnv):
    def __init__(
        self,
        length: float = 0.5,
        mass: float = 0.1,
        force: float = 10.0,
        gravity: float = 9.8,
        render_mode: str | None = None,
    ) -> None:
        super().__init__(render_mode=render_mode)
        self.length, self.masspole, self.force_mag, self.gravity = length, mass, force, gravity
        self.total_mass = self.masscart + mass
        self.polemass_length = mass * length


gym.register("Pole-v0", Pole, max_episode_steps=500)
