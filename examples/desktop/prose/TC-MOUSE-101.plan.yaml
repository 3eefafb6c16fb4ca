# How assay replays this scenario's prose. Written by a language model: review it as you would code.
version: 2
steps:
  1: Enter a product
  2: Ask for the result
lessons:
- for: action
  text: Using the mouse on the calculator's keys, enter six times nine.
  step: |-
    Enter a product
    Using the mouse on the calculator's keys, enter six times nine.
  calls:
  - tool: mouse_control
    arguments: {action: click}
    targets:
      at: {app: Calculator, role: Button, name: '6'}
  - tool: mouse_control
    arguments: {action: click}
    targets:
      at: {app: Calculator, role: Button, name: '*'}
  - tool: mouse_control
    arguments: {action: click}
    targets:
      at: {app: Calculator, role: Button, name: '9'}
  accepted: 49e4da6e72ab3e7e
  written_by: model (a chat assistant)

- for: action
  text: Now hit the "=" key, again with the mouse.
  step: |-
    Ask for the result
    Now hit the "=" key, again with the mouse.
  calls:
  - tool: mouse_control
    arguments: {action: click}
    targets:
      at: {app: Calculator, role: Button, name: '='}
  accepted: ea34e6b463f2fa6c
  written_by: model (a chat assistant)

- for: criterion
  text: The calculator's display shows 54
  checks:
  - The text of Calculator is exactly "54"
  accepted: b5738d0108877a81
  written_by: model (a chat assistant)
