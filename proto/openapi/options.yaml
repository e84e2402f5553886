openapiOptions:
  file:
    - file: skein/agent/v1/agent.proto # the merged document takes its head from the first file
      option:
        info:
          title: Skein
          version: v1
        securityDefinitions:
          security:
            token:
              type: TYPE_API_KEY
              in: IN_HEADER
              name: Authorization
              description: The word Bearer, a space and the server's token.
        security:
          - securityRequirement:
              token: {}
        responses:
          default:
            description: An error.
            schema:
              jsonSchema:
                ref: .skein.gateway.v1.Error
  method:
    - method: skein.runner.v1.RunnerService.WatchRun
      option:
        produces: [text/event-stream]
        responses:
          "200":
            description: Server-sent events, each with this as its data.
            schema: { jsonSchema: { ref: .skein.runner.v1.RunEvent } }
    - method: skein.runner.v1.RunnerService.ReadCalls
      option:
        produces: [text/event-stream]
        responses:
          "200":
            description: Server-sent events, each with this as its data.
            schema: { jsonSchema: { ref: .skein.runner.v1.ReadCallsResponse } }
    - method: skein.runner.v1.RunnerService.WatchRuns
      option:
        produces: [text/event-stream]
        responses:
          "200":
            description: Server-sent events, each with this as its data.
            schema: { jsonSchema: { ref: .skein.runner.v1.WatchRunsResponse } }
    - method: skein.session.v1.SessionService.WatchEvents
      option:
        produces: [text/event-stream]
        responses:
          "200":
            description: Server-sent events, each with this as its data.
            schema: { jsonSchema: { ref: .skein.session.v1.Event } }
    - method: skein.session.v1.SessionService.WatchSessions
      option:
        produces: [text/event-stream]
        responses:
          "200":
            description: Server-sent events, each with this as its data.
            schema: { jsonSchema: { ref: .skein.session.v1.WatchSessionsResponse } }
    - method: skein.projection.v1.ProjectionService.WatchWorkflow
      option:
        produces: [text/event-stream]
        responses:
          "200":
            description: Server-sent events, each with this as its data.
            schema: { jsonSchema: { ref: .skein.projection.v1.WatchWorkflowResponse } }
    - method: skein.session.v1.SessionService.ReadArtifact
      option:
        produces: [application/octet-stream]
        responses:
          "200":
            description: The file, as a download.
            schema: { jsonSchema: { type: [STRING], format: binary } }
    - method: skein.gateway.v1.GatewayService.GetRunResult
      option:
        responses:
          "200":
            description: Any JSON value.
            schema: { jsonSchema: { description: What the script returned. } }
    - method: skein.runner.v1.RunnerService.ExportRun
      option:
        produces: [application/vnd.skein.export]
        responses:
          "200":
            description: The file, as a download.
            schema: { jsonSchema: { type: [STRING], format: binary } }
    - method: skein.runner.v1.RunnerService.ReadReport
      option:
        produces: [text/markdown, text/html, application/sarif+json]
        responses:
          "200":
            description: The report, as a download.
            schema: { jsonSchema: { type: [STRING], format: binary } }
    - method: skein.runner.v1.RunnerService.ImportRun
      option:
        consumes: [application/octet-stream]
