"""An agent in a plain Gymnasium loop: `python examples/own_loop.py [SEED ...]`.

It learns CartPole with PPO and Pendulum with SAC, and prints the stored policies' returns.
"""

import sys

import gymnasium as gym

import repertoire


def learn(name: str, steps: int, seed: int, settings: dict) -> repertoire.Agent:
    env = gym.make(name)
    agent = repertoire.Agent(env.observation_space, env.action_space, seed=seed, settings=settings)
    agent.begin_task(name, steps=steps)
    observation, _ = env.reset(seed=seed)
    for _ in range(steps):
        observation, reward, terminated, truncated, info = env.step(agent.act(observation))
        agent.observe(reward, observation, terminated, truncated, info)
        if terminated or truncated:
            observation, _ = env.reset()
    agent.end_task()
    return agent


if __name__ == "__main__":
    for seed in map(int, sys.argv[1:] or [86]):
        for name, steps, learner in ("CartPole-v1", 50_000, "ppo"), ("Pendulum-v1", 10_000, "sac"):
            library = learn(name, steps, seed, {"learner.name": learner}).library
            (result,) = repertoire.evaluate(library, on=repertoire.Curriculum([name]))
            print(f"{name}, seed {seed}: {result['return']:.0f}", flush=True)
