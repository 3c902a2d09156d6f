# repertoire run examples/minigrid.yaml
name: minigrid
steps_per_task: 40960
tasks:
  - {name: empty, env: MiniGrid-Empty-Random-5x5-v0, score: [0, 1]}
  - {name: larger, env: MiniGrid-Empty-Random-6x6-v0, score: [0, 1]}
  - {name: lava, env: MiniGrid-LavaGapS5-v0, score: [0, 1]}
