import { useMutation } from '@tanstack/react-query';
import { RotateCcw, Square, X } from 'lucide-react';
import { useMemo } from 'react';
import { post, url } from '@/api/http';
import { useCaller } from '@/api/server';
import type { Call, Message } from '@/api/types';
import { AgentChanges } from '@/changes/AgentChanges';
import { dotted, formatCount } from '@/lib/format';
import { useFollowEnd } from '@/lib/hooks';
import { parseJson } from '@/lib/json';
import { Button, IconButton } from '@/ui/Button';
import { Clip, Code, Elapsed, Facts, Fold, Notice, Pending, Section } from '@/ui/Content';
import { JsonValue } from '@/ui/JsonValue';
import { FormatToggle, PlainOrMarkdown } from '@/ui/PlainOrMarkdown';
import { Badge, Glyph, type State } from '@/ui/Status';
import { Thought, ToolCall } from '@/ui/ToolCall';
import { changesOwner } from './changes';
import { useCallDetail } from './data';
import {
  callNews,
  callSpan,
  callState,
  callTitle,
  costText,
  isLive,
  tokensText,
  totalTokens,
  whyLive,
  type RunView,
} from './model';
import { savingText } from './reuse';

interface Props {
  view: RunView;
  call: Call;
  onSelect: (id: number | undefined) => void;
  onRunAgain: (id: number) => void;
}

const promptTitles: Partial<Record<string, string>> = {
  CALL_KIND_EXEC: 'Command',
  CALL_KIND_CHECKPOINT: 'Question',
  CALL_KIND_WORKTREE: 'Call',
};

export default function CallPanel({ view: { run, calls }, call, onSelect, onRunAgain }: Props) {
  const { detail, error } = useCallDetail(run.id ?? '', call);
  const state = callState(call);
  const working = call.status === 'CALL_STATUS_RUNNING';
  const unanswered = working || call.status === 'CALL_STATUS_CANCELLED' ? state : 'cancelled';
  const scroller = useFollowEnd(working);
  const { usage, worktree, label } = call;
  const why = whyLive(call);
  const mayControl = useCaller().mayControl(run.owner);
  const dependencies = useMemo(
    () => calls.filter((other) => call.dependsOn?.includes(other.id ?? 0)),
    [calls, call.dependsOn],
  );
  // The first message is the prompt, and a plain answer is the result.
  const messages = detail?.messages
    ?.slice(1)
    .filter(
      (message) =>
        message.toolCalls?.length ||
        message.role !== 'ROLE_ASSISTANT' ||
        JSON.stringify(message.text) !== detail.resultJson,
    );
  const hasProse = messages?.some((message) => message.role === 'ROLE_ASSISTANT' && message.text);

  return (
    <aside className="panel" aria-label="Agent" onKeyDown={(event) => event.key === 'Escape' && onSelect(undefined)}>
      <header className="bar">
        <h2 className="row">
          <Clip text={callTitle(call)} />
        </h2>
        <Badge state={state} />
        <span className="grow" />
        <IconButton icon={X} label="Close agent" onClick={() => onSelect(undefined)} />
      </header>
      <div className="scroll" ref={scroller}>
        <div className="stack loose panel-body">
          <Facts
            facts={{
              Time: callSpan(call).start !== undefined && <Elapsed {...callSpan(call)} />,
              Tokens: totalTokens(usage) > 0 && (
                <span
                  title={`${formatCount(usage?.inputTokens)} in (${formatCount(usage?.cachedTokens)} cached), ${formatCount(usage?.outputTokens)} out`}
                >
                  {tokensText(usage)}
                </span>
              ),
              Cost: costText(usage),
              Saved: savingText(call.reused),
              Turns: call.turns || undefined,
              'Tool calls': call.toolCalls || undefined,
              Phase: call.phase,
              Step: call.stepId,
              Model: dotted(call.model, call.agentType),
            }}
          />
          {why && (
            <Notice tone="active" icon={RotateCcw} title="Why it ran in this attempt">
              <p className="sentence">{call.liveDetail || why}</p>
              {call.continued && <span className="muted">It went on from its saved turns.</span>}
            </Notice>
          )}
          {call.missCause && (
            <Notice tone="active" title="Why it asked the model">
              <p className="verbatim">{call.missCause}</p>
            </Notice>
          )}
          {state === 'cached' && (
            <Notice tone="reused">
              An earlier attempt finished this, so it cost nothing this time.
              {call.rechecked && ' All that it read is unchanged.'}
            </Notice>
          )}
          {call.error && <Notice tone="bad">{call.error}</Notice>}
          {(worktree || (call.isolated && call.endTime)) && (
            <AgentChanges
              owner={changesOwner({ run, calls })}
              call={String(call.id)}
              unchanged={working ? 'It has changed nothing so far.' : 'It changed nothing.'}
            />
          )}
          {dependencies.length > 0 && (
            <Section title="Depends on">
              <div className="row wrap">
                {dependencies.map((other) => (
                  <button key={other.id} type="button" className="chip" onClick={() => onSelect(other.id)}>
                    <Glyph state={callState(other)} />
                    <Clip text={callTitle(other)} />
                  </button>
                ))}
              </div>
            </Section>
          )}
          <Section title={promptTitles[call.kind ?? ''] ?? 'Prompt'}>
            <Code text={detail?.prompt || call.prompt || ''} />
          </Section>
          {(!detail || error) && <Pending error={error} />}
          {call.kind === 'CALL_KIND_AGENT' && messages && messages.length > 0 && (
            <Section title="Transcript" aside={hasProse && <FormatToggle />}>
              <Transcript messages={messages} unanswered={unanswered} workspace={worktree?.path || run.workspace} />
            </Section>
          )}
          {(working || state === 'queued') && (
            <p className="row muted" role="status">
              <Glyph state={state} />
              <span className="verbatim grow">{callNews(call)}</span>
            </p>
          )}
          {mayControl && call.kind === 'CALL_KIND_AGENT' && isLive(run) && (working || state === 'queued') && (
            <StopAgent runId={run.id} callId={call.id} />
          )}
          {detail?.resultJson && !call.error && (
            <Section title="Result" aside={call.repaired && <span className="badge">Accepted after a correction</span>}>
              {call.kind === 'CALL_KIND_EXEC' ? (
                <CommandResult json={detail.resultJson} />
              ) : (
                <JsonValue json={detail.resultJson} />
              )}
            </Section>
          )}
          {detail?.previousResultJson && (
            <Fold summary="Previous answer, which a resume replaced">
              <JsonValue json={detail.previousResultJson} />
            </Fold>
          )}
          {detail?.system && (
            <Fold summary="System message">
              <Code text={detail.system} />
            </Fold>
          )}
          {mayControl && label && !isLive(run) && (
            <div>
              <Button icon={RotateCcw} onClick={() => onRunAgain(call.id ?? 0)}>
                Run this again
              </Button>
            </div>
          )}
        </div>
      </div>
    </aside>
  );
}

function StopAgent({ runId, callId }: { runId: string | undefined; callId: number | undefined }) {
  const { mutate, isPending } = useMutation({ mutationFn: () => post(url`/v1/runs/${runId}/calls/${callId}/cancel`) });
  return (
    <div>
      <Button
        icon={Square}
        title="The script gets null for it, and goes on"
        disabled={isPending}
        onClick={() => mutate()}
      >
        Stop this agent
      </Button>
    </div>
  );
}

function CommandResult({ json }: { json: string }) {
  const { exitCode, stdout, stderr, timedOut } = JSON.parse(json) as {
    exitCode: number;
    stdout: string;
    stderr: string;
    timedOut?: boolean;
  };
  return (
    <>
      <p className="toned" data-tone={exitCode === 0 ? 'idle' : 'bad'}>
        {timedOut ? 'Timed out' : `Exit code ${exitCode}`}
      </p>
      {stdout && <Code text={stdout} />}
      {stderr && (
        <Section title="Standard error">
          <Code text={stderr} />
        </Section>
      )}
    </>
  );
}

const noteTitles: Partial<Record<string, string>> = {
  ROLE_USER: 'Message',
  ROLE_NOTE: 'Note from Skein',
  ROLE_RESTART: 'Started again',
  ROLE_SUMMARY: 'Summary of earlier turns',
};

function Transcript({
  messages,
  unanswered,
  workspace,
}: {
  messages: Message[];
  /** The state of a tool call that has no result. */
  unanswered: State;
  workspace: string | undefined;
}) {
  return (
    <div className="flow">
      {messages.map((message, index) => {
        const note = noteTitles[message.role ?? ''];
        if (note) {
          return (
            <Fold key={index} summary={<span className="muted">{note}</span>}>
              <Code text={message.text ?? ''} />
            </Fold>
          );
        }
        if (message.role !== 'ROLE_ASSISTANT') return null;
        return [
          message.reused && (
            <div key="reused">
              <span className="badge" data-tone="reused">
                Reused turn
              </span>
            </div>
          ),
          message.reasoning && <Thought key="thought" text={message.reasoning} />,
          message.text && (
            <PlainOrMarkdown key="text" text={message.text} plain={<p className="verbatim">{message.text}</p>} />
          ),
          message.toolCalls?.map(({ id, name = '', argumentsJson = '' }, position) => {
            // Some endpoints use the same call ids in every turn.
            const result = messages.find(
              (other, at) => at > index && other.role === 'ROLE_TOOL' && other.toolCallId === id,
            );
            const state = result ? (result.isError ? 'failed' : 'completed') : unanswered;
            return (
              <ToolCall
                key={position}
                name={name}
                argumentsJson={argumentsJson}
                state={state}
                output={result?.text}
                detail={parseJson(result?.detailJson)}
                workspace={workspace}
              />
            );
          }),
        ];
      })}
    </div>
  );
}
