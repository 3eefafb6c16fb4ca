# How assay replays this scenario's prose. Written by a language model: review it as you would code.
version: 1
steps:
  1: Act
lessons:
- for: action
  text: Hit the seven
  step: |-
    Act
    Hit the seven
  calls:
  - tool: mouse_control
    arguments: {action: click}
    targets:
      at: {app: Calculator, role: Button, name: '7'}
  written_by: model scripted

- for: criterion
  text: The display of Calculator reads "7" by now
  checks:
  - The text of Calculator is "7"
  written_by: model scripted
