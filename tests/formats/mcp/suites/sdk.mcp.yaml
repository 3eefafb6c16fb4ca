description: sdk_server.py. The test that runs this writes server.json, which chooses the transport.
server: server.json
protocol: ["2025-11-25", "2026-07-28"]
reuse: true
# On purpose, it has a URI that is not ASCII, and announces a new tool unasked.
checks: {content/uri: false, capabilities/negotiated: false, subscriptions/requested: false, http/own-stream: false}
client:
  elicitation: [{action: accept, content: {name: Reader}}, {action: decline}]
  sampling: {role: assistant, model: scripted, content: {type: text, text: whales}}
  roots: [{uri: "file:///shelf", name: shelf}]
tests:
  - name: introduction
    expect: {server_info: {name: library, version: 1.2.3}, instructions: Lends books}
    steps:
      - {name: three pages, list: tools, expect: {count: 9}}
      - {tool: echo, expect: {description: Says it back., annotations: {readOnlyHint: true}}}
      - {tool: borrow, expect: {outputSchema: {required: [title, days]}}}
  - name: content
    steps:
      - {call: echo, args: {message: "żółw 🐢\nline"}, expect: {text: "żółw 🐢\nline"}}
      - {call: borrow, args: {title: Emma}, expect: {structured: {title: Emma, days: 14}}}
      - {call: cover, expect: {image: {mimeType: image/png, width: 1, height: 1}}}
  - name: errors
    steps:
      - {call: borrow, args: {title: Lost}, expect: {tool_error: no such book}}
      - {call: refuse, expect: {rpc_error: {code: -31000, message: the library is closed, data: {opens: Monday}}}}
      - {call: absent, expect: {error: absent}}
      - {request: absent/method, expect: {rpc_error: true}}
  - name: resources and prompts
    steps:
      - {list: resources, expect: {count: 1}}
      - {list: templates, expect: {count: 1}}
      - {read: "library://hours", expect: {json: {opens: 9, closes: 17}}}
      - {name: a name that a header cannot carry as it is, read: "library://books/Żal", expect: {text: The text of Żal}}
      - {prompt: review, args: {title: Emma}, expect: {text: Review Emma}}
  - name: questions
    steps:
      - {call: register, expect: {text: "welcome, Reader"}}
      - {asked: elicitation, params: {message: "Who are you?"}}
      - {call: register, expect: {text: decline}}
      - {call: summarise, args: {title: Moby-Dick}, expect: {text: "Moby-Dick: whales"}}
      - {asked: sampling, params: {maxTokens: 20}}
      - {call: shelves, expect: {text: "file:///shelf"}}
      - {asked: roots}
  - name: notifications
    steps:
      - {request: tools/call, params: {name: shelve, _meta: {progressToken: p}}}
      - {notification: notifications/progress, params: {progress: 1, total: 2}}
      - {notification: notifications/progress, params: {progress: 2, total: 2}}
      - {call: acquire}
      - {list: tools, expect: {includes: [renew]}}
      - {call: renew, expect: {text: renewed}}
