# Far outside `pendulums`, for naming.py.
tasks:
  - {name: gravity-25, env: Pendulum-v1, kwargs: {g: 25.0}, score: [-1200, 0]}
  - {name: reversed, env: Pendulum-v1, wrappers: ["repertoire.tasks.physics:Reversed"], score: [-1200, 0]}
