version: v2
modules:
  - path: proto
lint:
  use:
    - STANDARD
  ignore_only:
    # Both services answer ListAudit, with the same messages.
    RPC_REQUEST_RESPONSE_UNIQUE:
      - proto/skein/runner/v1/runner.proto
      - proto/skein/session/v1/session.proto
breaking:
  use:
    - WIRE
