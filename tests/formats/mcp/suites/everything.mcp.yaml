description: server-everything. The test that runs this writes server.json, which chooses the transport.
server: server.json
protocol: all
reuse: true
# It sends resource links and multiple-choice forms in revisions that have none.
checks: {tools/call-result: false, messages/request: false}
client:
  elicitation: [{action: accept, content: {name: Reader}}, {action: decline}]
  sampling: {role: assistant, model: scripted, content: {type: text, text: a scripted thought}}
  roots: [{uri: "file:///shelf", name: shelf}]
tests:
  - name: roots
    description: >-
      It asks soon after the handshake, outside any call, so this test comes first.
      Over HTTP the question comes on the session's own stream.
    steps:
      - {notification: notifications/message, params: {logger: everything-server}}
      - {asked: roots}
      - {call: get-roots-list, expect: {contains: "file:///shelf"}}
  - name: introduction
    expect: {server_info: {name: mcp-servers/everything}, instructions: Everything Server}
    steps:
      - {list: tools, expect: {includes: [echo, get-roots-list, trigger-sampling-request]}}
      - tool: get-sum
        expect: {inputSchema: {required: [a, b], properties: {a: {type: number}}}, annotations: {readOnlyHint: true}}
      - {request: ping, expect: {result: {}}}
  - name: content
    steps:
      - {call: echo, args: {message: "żółw 🐢\nline"}, expect: {text: "Echo: żółw 🐢\nline"}}
      - {call: get-sum, args: {a: 1, b: 2}, expect: {matches: 'is 3\.$'}}
      - {call: get-tiny-image, expect: {image: {mimeType: image/png, width: 20, height: 20}}}
      - {call: get-resource-links, args: {count: 2}, expect: {contains: 2 resource links}}
      - {call: get-resource-reference}
      - call: get-structured-content
        args: {location: Chicago}
        expect: {structured: {temperature: 36, conditions: Light rain / drizzle, humidity: 82}}
  - name: errors
    steps:
      - {call: absent, expect: {tool_error: not found}}
      - {call: get-sum, args: {a: one}, expect: {error: true}}
      - {request: absent/method, expect: {rpc_error: -32601}}
  - name: resources and prompts
    steps:
      - {list: resources, expect: {count: 7}}
      - {list: templates, expect: {count: 2}}
      - {read: "demo://resource/dynamic/text/1", expect: {contains: "Resource 1:"}}
      - {read: "demo://resource/dynamic/blob/1"}
      - {list: prompts, expect: {names: [simple-prompt, args-prompt, completable-prompt, resource-prompt]}}
      - {prompt: args-prompt, args: {city: Oslo}, expect: {text: "What's weather in Oslo?"}}
  - name: progress
    steps:
      - request: tools/call
        params: {name: trigger-long-running-operation, arguments: {duration: 0.02, steps: 2}, _meta: {progressToken: p}}
      - {notification: notifications/progress, params: {progressToken: p, progress: 2, total: 2}}
  - name: elicitation
    steps:
      - {call: trigger-elicitation-request, expect: {contains: "Name: Reader"}}
      - {asked: elicitation, params: {requestedSchema: {required: [name]}}}
      - {call: trigger-elicitation-request, expect: {contains: declined}}
  - name: sampling
    steps:
      - {call: trigger-sampling-request, args: {prompt: think, maxTokens: 9}, expect: {contains: a scripted thought}}
      - {asked: sampling, params: {maxTokens: 9}}
