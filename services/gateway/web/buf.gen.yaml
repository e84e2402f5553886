version: v2
clean: true
inputs:
  - directory: ../../../proto
    paths:
      - ../../../proto/skein/access
      - ../../../proto/skein/agent
      - ../../../proto/skein/changes
      - ../../../proto/skein/config
      - ../../../proto/skein/gateway
      - ../../../proto/skein/projection
      - ../../../proto/skein/runner
      - ../../../proto/skein/script
      - ../../../proto/skein/session
      - ../../../proto/skein/spend
      - ../../../proto/skein/triggers
plugins:
  # Declarations only: the shell speaks JSON, and ships no protobuf runtime.
  - local: protoc-gen-es
    out: src/gen
    opt: [target=dts, json_types=true]
