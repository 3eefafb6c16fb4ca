# How assay replays this scenario's prose. Written by a language model: review it as you would code.
version: 2
steps:
  1: Write a reminder
  2: Think better of it
lessons:
- for: precondition
  text: The editor holds no text yet
  checks:
  - The text of Notepad is exactly ""
  accepted: 4c348c5a99320084
  written_by: model (a chat assistant)

- for: action
  text: Jot down "buy oat milk" in the editor.
  step: |-
    Write a reminder
    Jot down "buy oat milk" in the editor.
  calls:
  - tool: keyboard_control
    arguments: {action: type, text: buy oat milk}
    targets:
      focus: {app: Notepad}
  accepted: 7c400a04fe1bc9f2
  written_by: model (a chat assistant)

- for: action
  text: Select everything that is there, and write "buy rye bread" over it.
  step: |-
    Think better of it
    Select everything that is there, and write "buy rye bread" over it.
  calls:
  - tool: keyboard_control
    arguments: {action: press, key: a, modifiers: ctrl, repeat: 1}
    targets:
      focus: {app: Notepad}
  - tool: keyboard_control
    arguments: {action: type, text: buy rye bread}
    targets:
      focus: {app: Notepad}
  accepted: 5235d632f1a12eb8
  written_by: model (a chat assistant)

- for: criterion
  text: The note reads "buy rye bread" and nothing else
  checks:
  - The text of Notepad is exactly "buy rye bread"
  accepted: 99926b8efa0e948e
  written_by: model (a chat assistant)

- for: criterion
  text: The words "oat milk" have disappeared from the note
  checks:
  - Text "oat milk" does not appear in Notepad
  accepted: 4ddc8ad9ce6801e6
  written_by: model (a chat assistant)
