server:
  command: ["${PYTHON}", -S, "${SERVER}"]
tests:
  - name: results
    steps:
      - {call: say, args: {text: "café ✓ in ${tmp}"}, expect: {snapshot: true}}
      - {call: say, args: {text: the same call again}, expect: {snapshot: true}}
      - name: structured
        call: give
        args: {content: [], structuredContent: {price: 1.5, big: 12345678901234567890, tags: [a, null, true]}}
        expect: {snapshot: true}
  - name: an error
    steps:
      - {call: refuse, args: {code: -32000, message: refused}, expect: {rpc_error: true, snapshot: true}}
  - name: each revision
    protocol: ["2025-06-18", "2025-11-25"]
    steps:
      - {list: resources, expect: {snapshot: true}}
