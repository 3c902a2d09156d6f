"""A short run on Atari frames: `pip install 'gymnasium[atari,other]'`, then run this file.

It shows the set-up, and is far too short to learn the game.
"""

import gymnasium as gym

import repertoire


def atari(game: str) -> gym.Env:
    env = gym.make(f"ale_py:ALE/{game}-v5", frameskip=1)
    return gym.wrappers.AtariPreprocessing(env)


if __name__ == "__main__":
    task = repertoire.Task(atari, name="pong", kwargs={"game": "Pong"}, frames=4, score=(-21, 21))
    settings = {"steps_per_task": 4096, "eval_every": 4096, "eval_episodes": 1}
    curriculum = repertoire.Curriculum([task], name="atari", **settings)
    summary = repertoire.run(curriculum, "audition", preset="auto", reference=False)
    print(summary["methods"]["audition"]["final_return"]["mean"])
