# The HTTP routes, one for each call that declares a role. They live here, so that the .proto files need no Google API annotations.
type: google.api.Service
config_version: 3

http:
  rules:
    # The server
    - selector: skein.gateway.v1.GatewayService.GetServer
      get: /v1/server
    - selector: skein.gateway.v1.GatewayService.GetCapabilities
      get: /capabilities
    - selector: skein.gateway.v1.GatewayService.SetWorkspaceSetting
      post: /workspace/settings
      body: "*"

    # Runs
    - selector: skein.runner.v1.RunnerService.StartRun
      post: /v1/runs
      body: "*"
    - selector: skein.runner.v1.RunnerService.ListRuns
      get: /v1/runs
    - selector: skein.runner.v1.RunnerService.WatchRuns
      get: /v1/watch/runs
    - selector: skein.runner.v1.RunnerService.GetRun
      get: /v1/runs/{id}
    - selector: skein.gateway.v1.GatewayService.GetRunResult
      get: /v1/runs/{id}/result
    - selector: skein.runner.v1.RunnerService.DeleteRun
      delete: /v1/runs/{id}
    - selector: skein.runner.v1.RunnerService.GetRunView
      get: /v1/runs/{id}/view
    - selector: skein.runner.v1.RunnerService.GetRunSource
      get: /v1/runs/{id}/source
    - selector: skein.runner.v1.RunnerService.GetCallDigests
      get: /v1/runs/{id}/digests
    - selector: skein.runner.v1.RunnerService.GetCall
      get: /v1/runs/{id}/calls/{call}
    - selector: skein.runner.v1.RunnerService.ReadCalls
      get: /v1/runs/{id}/calls
    - selector: skein.runner.v1.RunnerService.WatchRun
      get: /v1/runs/{id}/events
    - selector: skein.runner.v1.RunnerService.PauseRun
      post: /v1/runs/{id}/pause
      body: "*"
    - selector: skein.runner.v1.RunnerService.ResumeRun
      post: /v1/runs/{id}/resume
      body: "*"
    - selector: skein.runner.v1.RunnerService.RetryRun
      post: /v1/runs/{id}/retry
      body: "*"
    - selector: skein.runner.v1.RunnerService.RerunRun
      post: /v1/runs/{id}/rerun
      body: "*"
    - selector: skein.runner.v1.RunnerService.CancelRun
      post: /v1/runs/{id}/cancel
      body: "*"
    - selector: skein.runner.v1.RunnerService.CancelCall
      post: /v1/runs/{id}/calls/{call}/cancel
      body: "*"
    - selector: skein.runner.v1.RunnerService.AnswerRequest
      post: /v1/runs/{id}/requests/{request_id}
      body: "*"
    - selector: skein.runner.v1.RunnerService.GetFindings
      get: /v1/runs/{id}/findings
    - selector: skein.runner.v1.RunnerService.ReadReport
      get: /v1/runs/{id}/report
    - selector: skein.runner.v1.RunnerService.ExportRun
      get: /v1/runs/{id}/export
    - selector: skein.runner.v1.RunnerService.ImportRun
      post: /v1/runs/import
      body: data
    - selector: skein.runner.v1.RunnerService.GetChanges
      get: /v1/runs/{run_id}/changes
    - selector: skein.runner.v1.RunnerService.ApplyChanges
      post: /v1/runs/{run_id}/changes/apply
      body: "*"
    - selector: skein.runner.v1.RunnerService.DiscardChanges
      post: /v1/runs/{run_id}/changes/discard
      body: "*"
    - selector: skein.runner.v1.RunnerService.DryRun
      post: /v1/scripts/dry-run
      body: "*"
    - selector: skein.runner.v1.RunnerService.CheckScript
      post: /v1/scripts/check
      body: "*"

    # Catalog and settings
    - selector: skein.config.v1.ConfigService.ListWorkflows
      get: /v1/workflows
    - selector: skein.config.v1.ConfigService.LoadWorkflow
      get: /v1/workflows/{name}
    - selector: skein.config.v1.ConfigService.SaveWorkflow
      put: /v1/workflows/{name}
      body: "*"
    - selector: skein.config.v1.ConfigService.ListDefinitions
      get: /v1/definitions
    - selector: skein.config.v1.ConfigService.ListExtensions
      get: /v1/extensions
    - selector: skein.config.v1.ConfigService.ExplainSettings
      get: /v1/settings
    - selector: skein.config.v1.ConfigService.SetSetting
      post: /v1/settings
      body: "*"
    - selector: skein.config.v1.ConfigService.GetTrust
      get: /v1/trust
    - selector: skein.config.v1.ConfigService.SetTrust
      post: /v1/trust
      body: "*"

    # Sessions. The additional bindings are Qwen Code's routes.
    - selector: skein.session.v1.SessionService.CreateSession
      post: /v1/sessions
      body: "*"
      additional_bindings:
        - post: /session
          body: "*"
    - selector: skein.session.v1.SessionService.PreviewSession
      get: /v1/session-preview
    - selector: skein.session.v1.SessionService.ListSessions
      get: /v1/sessions
      additional_bindings:
        - get: /workspace/{cwd}/sessions
    - selector: skein.session.v1.SessionService.WatchSessions
      get: /v1/watch/sessions
    - selector: skein.session.v1.SessionService.GetStatus
      get: /v1/sessions/{session_id}
      additional_bindings:
        - get: /session/{session_id}/status
        - get: /session/{session_id}/context
    - selector: skein.session.v1.SessionService.UpdateSession
      patch: /v1/sessions/{session_id}
      body: "*"
      additional_bindings:
        - patch: /session/{session_id}/metadata
          body: "*"
    - selector: skein.session.v1.SessionService.GetStats
      get: /v1/sessions/{session_id}/stats
      additional_bindings:
        - get: /session/{session_id}/stats
    - selector: skein.session.v1.SessionService.Heartbeat
      post: /v1/sessions/{session_id}/heartbeat
      body: "*"
      additional_bindings:
        - post: /session/{session_id}/heartbeat
          body: "*"
    - selector: skein.session.v1.SessionService.DeleteSession
      delete: /v1/sessions/{session_id}
    - selector: skein.session.v1.SessionService.CloseSession
      post: /v1/sessions/{session_id}/close
      body: "*"
      additional_bindings:
        - delete: /session/{session_id}
    - selector: skein.session.v1.SessionService.SetModel
      post: /v1/sessions/{session_id}/model
      body: "*"
      additional_bindings:
        - post: /session/{session_id}/model
          body: "*"
    - selector: skein.session.v1.SessionService.LoadSession
      post: /v1/sessions/{session_id}/load
      body: "*"
      additional_bindings:
        - post: /session/{session_id}/load
          body: "*"
        - post: /session/{session_id}/resume
          body: "*"
    - selector: skein.session.v1.SessionService.Prompt
      post: /v1/sessions/{session_id}/prompt
      body: "*"
      additional_bindings:
        - post: /session/{session_id}/prompt
          body: "*"
    - selector: skein.session.v1.SessionService.CancelTurn
      post: /v1/sessions/{session_id}/cancel
      body: "*"
      additional_bindings:
        - post: /session/{session_id}/cancel
          body: "*"
    - selector: skein.session.v1.SessionService.SetApprovalMode
      post: /v1/sessions/{session_id}/approval-mode
      body: "*"
      additional_bindings:
        - post: /session/{session_id}/approval-mode
          body: "*"
    - selector: skein.session.v1.SessionService.AnswerPermission
      post: /v1/sessions/{session_id}/permission/{request_id}
      body: "*"
      additional_bindings:
        - post: /session/{session_id}/permission/{request_id}
          body: "*"
    - selector: skein.session.v1.SessionService.GetTranscript
      get: /v1/sessions/{session_id}/transcript
      additional_bindings:
        - get: /session/{session_id}/transcript
    - selector: skein.session.v1.SessionService.WatchEvents
      get: /v1/sessions/{session_id}/events
      additional_bindings:
        - get: /session/{session_id}/events
    - selector: skein.session.v1.SessionService.ListTasks
      get: /v1/sessions/{session_id}/tasks
      additional_bindings:
        - get: /session/{session_id}/tasks
    - selector: skein.session.v1.SessionService.ListAgents
      get: /v1/sessions/{session_id}/agents
      additional_bindings:
        - get: /session/{session_id}/agents
    - selector: skein.session.v1.SessionService.GetSubagent
      get: /v1/sessions/{session_id}/subagents/{tool_call_id}
      additional_bindings:
        - get: /session/{session_id}/subagents/{tool_call_id}
    - selector: skein.session.v1.SessionService.CancelTask
      post: /v1/sessions/{session_id}/tasks/{task_id}/cancel
      body: "*"
      additional_bindings:
        - post: /session/{session_id}/tasks/{task_id}/cancel
          body: "*"
    - selector: skein.session.v1.SessionService.RunWorkflowAction
      post: /v1/sessions/{session_id}/tasks/{task_id}/workflow-action
      body: "*"
      additional_bindings:
        - post: /session/{session_id}/tasks/{task_id}/workflow-action
          body: "*"
    - selector: skein.session.v1.SessionService.ListArtifacts
      get: /v1/sessions/{session_id}/artifacts
      additional_bindings:
        - get: /session/{session_id}/artifacts
    - selector: skein.session.v1.SessionService.GetSavedWorkflow
      get: /v1/sessions/{session_id}/saved-workflows/{name}
      additional_bindings:
        - get: /session/{session_id}/saved-workflows/{name}
    - selector: skein.session.v1.SessionService.GetSupportedCommands
      get: /v1/sessions/{session_id}/supported-commands
      additional_bindings:
        - get: /session/{session_id}/supported-commands
    - selector: skein.session.v1.SessionService.GetChanges
      get: /v1/sessions/{session_id}/changes
    - selector: skein.session.v1.SessionService.ApplyChanges
      post: /v1/sessions/{session_id}/changes/apply
      body: "*"
    - selector: skein.session.v1.SessionService.DiscardChanges
      post: /v1/sessions/{session_id}/changes/discard
      body: "*"
    - selector: skein.session.v1.SessionService.ReadArtifact
      get: /v1/sessions/{session_id}/artifacts/{artifact_id}

    # The audit record
    - selector: skein.session.v1.SessionService.ListAudit
      get: /v1/audit
    - selector: skein.runner.v1.RunnerService.ReportApproval
      post: /v1/audit/approvals
      body: "*"

    # The Session Workflow
    - selector: skein.projection.v1.ProjectionService.GetWorkflow
      get: /v1/sessions/{session_id}/workflow
    - selector: skein.projection.v1.ProjectionService.WatchWorkflow
      get: /v1/sessions/{session_id}/workflow/events

    # People, and what they spend
    - selector: skein.config.v1.ConfigService.CreateToken
      post: /v1/tokens
      body: "*"
    - selector: skein.config.v1.ConfigService.ListTokens
      get: /v1/tokens
    - selector: skein.config.v1.ConfigService.RevokeToken
      delete: /v1/tokens/{token}
    - selector: skein.runner.v1.RunnerService.ListSpend
      get: /v1/spend

    # Triggers
    - selector: skein.triggers.v1.TriggerService.CreateTrigger
      post: /v1/triggers
      body: "*"
    - selector: skein.triggers.v1.TriggerService.ListTriggers
      get: /v1/triggers
    - selector: skein.triggers.v1.TriggerService.GetTrigger
      get: /v1/triggers/{name}
    - selector: skein.triggers.v1.TriggerService.DeleteTrigger
      delete: /v1/triggers/{name}
    - selector: skein.triggers.v1.TriggerService.RunTrigger
      post: /v1/triggers/{name}/run
      body: "*"
    - selector: skein.triggers.v1.TriggerService.PauseTrigger
      post: /v1/triggers/{name}/pause
      body: "*"
    - selector: skein.triggers.v1.TriggerService.ConfirmTrigger
      post: /v1/triggers/{name}/confirm
      body: "*"
