server: {command: [mcp-server-memory], env: {MEMORY_FILE_PATH: "${tmp}/graph.jsonl"}}
protocol: all
tests:
  - name: create, search, delete
    expect: {server_info: {name: memory-server}}
    steps:
      - {list: tools, expect: {count: 9}}
      - {call: read_graph, expect: {structured: {entities: [], relations: []}}}
      - call: create_entities
        args: {entities: [&oak {name: Oak, entityType: tree, observations: [tall]}]}
        expect: {json: [*oak], structured: {entities: [*oak]}}
        save: {tree: "json[0].name"}
      - {name: only new ones come back, call: create_entities, args: {entities: [*oak]}, expect: {json: []}}
      - {call: search_nodes, args: {query: tall}, expect: {json: {entities: [*oak], relations: []}}}
      - {call: delete_entities, args: {entityNames: ["${tree}"]}}
      - {call: search_nodes, args: {query: tall}, expect: {json: {entities: [], relations: []}}}
      - {call: search_nodes, expect: {error: query}}
