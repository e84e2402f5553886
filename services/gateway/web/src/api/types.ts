// The contracts' JSON forms, under short names. Any field may be absent: streams leave out zero values.
export type { RoleJson as Role } from '@/gen/skein/access/v1/access_pb';
export type { MessageJson as Message, UsageJson as Usage } from '@/gen/skein/agent/v1/agent_pb';
export type {
  ApplyOutcomeJson as ApplyOutcome,
  ChangeJson as Change,
  ChangeStateJson as ChangeState,
  FileChangeJson as FileChange,
} from '@/gen/skein/changes/v1/changes_pb';
export type {
  ExplainSettingsResponseJson as ExplainSettingsResponse,
  SetSettingResponseJson as SetSettingResponse,
} from '@/gen/skein/config/v1/settings_pb';
export type {
  ListWorkflowsResponseJson as ListWorkflowsResponse,
  LoadWorkflowResponseJson as LoadWorkflowResponse,
} from '@/gen/skein/config/v1/config_pb';
export type {
  CreateTokenResponseJson as CreateTokenResponse,
  ListTokensResponseJson as ListTokensResponse,
  TokenJson as Token,
} from '@/gen/skein/config/v1/token_pb';
export type { WorkflowJson as Workflow } from '@/gen/skein/config/v1/workflow_pb';
export type { GetServerResponseJson as GetServerResponse } from '@/gen/skein/gateway/v1/gateway_pb';
export type {
  AgentJson as Agent,
  AgentStatusJson as AgentStatus,
  PlanJson as Plan,
  PlanStateJson as PlanState,
  StepJson as Step,
  StepStatusJson as StepStatus,
  WatchWorkflowResponseJson as WatchWorkflowResponse,
} from '@/gen/skein/projection/v1/projection_pb';
export type {
  AgentCountsJson as AgentCounts,
  ApprovalJson as Approval,
  CallJson as Call,
  CallStatusJson as CallStatus,
  LiveReasonJson as LiveReason,
  LogLineJson as LogLine,
  OutsideChangesJson as OutsideChanges,
  RequestJson as Request,
  RunJson as Run,
  RunEventJson as RunEvent,
  RunStatusJson as RunStatus,
} from '@/gen/skein/runner/v1/run_pb';
export type {
  AnswerRequestRequestJson as AnswerRequestRequest,
  ApplyChangesRequestJson as ApplyChangesRequest,
  ApplyChangesResponseJson as ApplyChangesResponse,
  DeleteRunResponseJson as DeleteRunResponse,
  GetCallResponseJson as GetCallResponse,
  GetChangesResponseJson as GetChangesResponse,
  GetRunResponseJson as GetRunResponse,
  GetRunSourceResponseJson as GetRunSourceResponse,
  GetRunViewResponseJson as GetRunViewResponse,
  ListRunsResponseJson as ListRunsResponse,
  PolicyJson as Policy,
  ResumeRunRequestJson as ResumeRunRequest,
  StartRunRequestJson as StartRunRequest,
  StartRunResponseJson as StartRunResponse,
  WatchRunsResponseJson as WatchRunsResponse,
} from '@/gen/skein/runner/v1/runner_pb';
export type { ProblemJson as Problem } from '@/gen/skein/script/v1/script_pb';
export type {
  EventJson as SessionEvent,
  InteractionJson as Interaction,
  PlanEntryJson as PlanEntry,
  ToolContentJson as ToolContent,
  UpdateJson as Update,
} from '@/gen/skein/session/v1/event_pb';
export type {
  AnswerPermissionRequestJson as AnswerPermissionRequest,
  CancelTaskResponseJson as CancelTaskResponse,
  CommandJson as Command,
  CreateSessionResponseJson as CreateSessionResponse,
  DeleteSessionResponseJson as DeleteSessionResponse,
  GetStatusResponseJson as GetStatusResponse,
  GetSupportedCommandsResponseJson as GetSupportedCommandsResponse,
  GetTranscriptResponseJson as GetTranscriptResponse,
  ListSessionsResponseJson as ListSessionsResponse,
  SessionStateJson as SessionState,
  SessionSummaryJson as SessionSummary,
  SetApprovalModeRequestJson as SetApprovalModeRequest,
} from '@/gen/skein/session/v1/session_pb';
export type { ArtifactJson as Artifact, TaskJson as Task } from '@/gen/skein/session/v1/task_pb';
export type { ListSpendResponseJson as ListSpendResponse, SpendJson as Spend } from '@/gen/skein/spend/v1/spend_pb';
