version: v2
clean: true
inputs:
  - directory: ../../../proto
    exclude_paths: [../../../proto/skein/journal]
plugins:
  # Declarations only: the shell speaks JSON, and ships no protobuf runtime.
  - local: protoc-gen-es
    out: src/gen
    opt: [target=dts, json_types=true]
