server: {command: ["${TIME_SERVER}", --local-timezone, UTC], startup_timeout: 60s}
protocol: all
tests:
  - name: convert
    steps:
      - {list: tools, expect: {names: [get_current_time, convert_time]}}
      - call: convert_time
        args: {source_timezone: UTC, time: "12:00", target_timezone: Asia/Tokyo}
        expect: {json: {time_difference: +9.0h, target: {timezone: Asia/Tokyo}}, subset: true, contains: "T21:00:00+09:00"}
      - {call: get_current_time, args: {timezone: UTC}, expect: {json: {timezone: UTC, is_dst: false}, subset: true}}
      - {call: get_current_time, args: {timezone: Mars/Olympus}, expect: {error: Invalid timezone}}
      - {call: absent, expect: {rpc_error: -32602}}
