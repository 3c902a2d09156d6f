# One pendulum on three worlds: `repertoire learn examples/gravities.yaml --library gravities`.
steps_per_task: 7680
tasks:
  - {name: earth, env: Pendulum-v1, kwargs: {g: 9.8}, score: [-1200, -180]}
  - {name: neptune, env: Pendulum-v1, kwargs: {g: 11.2}, score: [-1200, -200]}
  - {name: moon, env: Pendulum-v1, kwargs: {g: 1.6}, score: [-1200, -100]}
