name: ct8-ordered
extends: ct8
tasks:
- A-D2
- B-D2
