# The same images, with opposite goals:
# repertoire retain examples/conflict.yaml --set method.labels=false
extends: ct8
name: conflict
tasks:
  - {name: left-left, env: repertoire/CTGraph-v0, kwargs: {depth: 2, goal: [0, 0]}}
  - {name: right-right, env: repertoire/CTGraph-v0, kwargs: {depth: 2, goal: [1, 1]}}
  - {name: left-right, env: repertoire/CTGraph-v0, kwargs: {depth: 2, goal: [0, 1]}}
  - {name: right-left, env: repertoire/CTGraph-v0, kwargs: {depth: 2, goal: [1, 0]}}
