# How assay replays this scenario's prose. Written by a language model: review it as you would code.
version: 1
steps:
  1: Act
  2: Act
  3: Act
lessons:
- for: action
  text: Greet the user
  step: |-
    Act
    Greet the user
  calls:
  - tool: keyboard_control
    arguments: {action: type, text: hello}
  written_by: model scripted

- for: action
  text: Give the amount
  step: |-
    Act
    Give the amount
  calls:
  - tool: keyboard_control
    arguments: {action: type, text: 1e3}
  written_by: model scripted

- for: action
  text: Greet the user
  step: |-
    Act
    Greet the user
  step_nth: 2
  calls:
  - tool: keyboard_control
    arguments: {action: type, text: hello}
  written_by: model scripted
