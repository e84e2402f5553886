version: v2
plugins:
  - local: protoc-gen-go
    out: proto
    opt: paths=source_relative
  - local: protoc-gen-go-grpc
    out: proto
    opt: paths=source_relative
  - local: protoc-gen-grpc-gateway
    out: proto
    strategy: all
    opt:
      - paths=source_relative
      - grpc_api_configuration=proto/http.yaml
  - local: protoc-gen-openapiv2
    out: proto/openapi
    strategy: all
    opt:
      - grpc_api_configuration=proto/http.yaml
      - openapi_configuration=proto/openapi/options.yaml
      - allow_merge=true
      - merge_file_name=skein
      - openapi_naming_strategy=fqn
      - disable_default_errors=true
