# repertoire run examples/poles.yaml
name: poles
steps_per_task: 40960
tasks:
  - {name: standard, env: "pole_envs:Pole-v0", score: [0, 500]}
  - {name: long, env: "pole_envs:Pole-v0", score: [0, 500], kwargs: {length: 1.0}}
  - {name: heavy, env: "pole_envs:Pole-v0", score: [0, 500], kwargs: {mass: 0.5}}
  - {name: weak, env: "pole_envs:Pole-v0", score: [0, 500], kwargs: {force: 5.0}}
  - {name: jupiter, env: "pole_envs:Pole-v0", score: [0, 500], kwargs: {gravity: 24.8}}
