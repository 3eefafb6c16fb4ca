"""A stand-in for mcp-workbench 0.14.0, made with the official SDK: a stdio server that fronts toolboxes of others.

WORKBENCH_DEFECTS switches on the original's defects, separated by commas:
  stays       it does not exit at the end of input while a toolbox is open
  abandons    a failed open leaves the servers that did start running, and they keep it from exiting
  first-page  it reads only the first page of a tool list
  example     the example in its instructions has the key `tool` for `name`
"""

import sys

from workbench_config import BadConfig, load_toolboxes

try:
    toolboxes = load_toolboxes()
except BadConfig as error:
    sys.exit(f"Failed to start MCP Workbench: {error}")

# Only now, since the SDK takes a second to import.
from workbench_server import serve

serve(toolboxes)
