# How assay replays this scenario's prose. Written by a language model: review it as you would code.
version: 2
steps:
  1: Change monitors
  2: Fill the monitor
lessons:
- for: action
  text: Bring the editor over to the primary monitor.
  step: |-
    Change monitors
    Bring the editor over to the primary monitor.
  calls:
  - tool: window_management
    arguments: {action: move_to_monitor, monitorIndex: 0}
    targets:
      handle: {app: Notepad}
  accepted: f3d8dda6d12e35a6
  written_by: model (a chat assistant)

- for: action
  text: Let its window take up all the room there.
  step: |-
    Fill the monitor
    Let its window take up all the room there.
  calls:
  - tool: window_management
    arguments: {action: maximize}
    targets:
      handle: {app: Notepad}
  accepted: b9a244dd93127bb2
  written_by: model (a chat assistant)

- for: criterion
  text: Notepad has ended up on the primary monitor
  checks:
  - Notepad is on the primary monitor
  accepted: 3e55aabdeacb38fd
  written_by: model (a chat assistant)

- for: criterion
  text: Notepad has been left maximized
  checks:
  - Notepad is maximized
  accepted: 0c36f21e6fe25286
  written_by: model (a chat assistant)
