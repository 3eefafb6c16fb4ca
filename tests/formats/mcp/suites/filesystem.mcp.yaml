server: {command: [mcp-server-filesystem, "${tmp}/allowed"]}
protocol: all
files: {allowed/given.txt: given, outside.txt: outside}
tests:
  - name: read, write, refuse
    steps:
      - {list: tools, expect: {count: 14}}
      - {tool: write_file, expect: {annotations: {readOnlyHint: false}, inputSchema: {required: [path, content]}}}
      - {call: read_text_file, args: {path: "${tmp}/allowed/given.txt"}, expect: {text: given}}
      - {call: write_file, args: {path: "${tmp}/allowed/new.txt", content: "one\ntwo"}}
      - {call: read_text_file, args: {path: "${tmp}/allowed/new.txt"}, expect: {structured: {content: "one\ntwo"}}}
      - {call: list_directory, args: {path: "${tmp}/allowed"}, expect: {contains: [given.txt, new.txt]}}
      - {call: read_text_file, args: {path: "${tmp}/outside.txt"}, expect: {tool_error: Access denied}}
