import { useMutation, useQuery } from '@tanstack/react-query';
import { ArrowUp, ListChecks, Square } from 'lucide-react';
import { useState, type KeyboardEvent } from 'react';
import { Link } from 'wouter';
import { get, post } from '@/api/http';
import { executionModes } from '@/api/modes';
import type { GetSupportedCommandsResponse, SessionState, SetApprovalModeRequest } from '@/api/types';
import { useMedia } from '@/lib/hooks';
import { Button, IconButton } from '@/ui/Button';
import { reveal } from '@/ui/Tabs';
import { matchCommands } from './commands';
import { sessionPath } from './data';
import { restoreDraft, setDraft, useDraft } from './drafts';

interface Props {
  sessionId: string;
  state: SessionState;
  busy: boolean;
  draftKey: string;
  onSend: (text: string) => Promise<unknown>;
}

export function Composer({ sessionId, state, busy, draftKey, onSend }: Props) {
  const text = useDraft(draftKey);
  const path = sessionPath(sessionId);
  const touch = useMedia('(pointer: coarse)');
  const [highlighted, setHighlighted] = useState(0);
  const [dismissed, setDismissed] = useState(false);
  const commands = useQuery({
    queryKey: ['commands', sessionId],
    queryFn: () => get<GetSupportedCommandsResponse>(`${path}/supported-commands`),
    enabled: text.startsWith('/'),
  });
  const matches = dismissed ? [] : matchCommands(commands.data?.availableCommands ?? [], text);

  // One scope keeps them in order, so a prompt never overtakes the mode that was chosen for it.
  const scope = { id: sessionId };
  const [stateBeforeMode, setStateBeforeMode] = useState<SessionState>();
  const setMode = useMutation({
    scope,
    onSuccess: () => setStateBeforeMode(state),
    mutationFn: (body: SetApprovalModeRequest) => post(`${path}/approval-mode`, body),
  });
  const setModel = useMutation({ scope, mutationFn: (model: string) => post(`${path}/model`, { model }) });
  const send = useMutation({
    scope,
    mutationFn: onSend,
    // What could not be sent goes back into the box.
    onError: (_error, sent) => restoreDraft(draftKey, sent),
  });
  const cancel = useMutation({ mutationFn: () => post(`${path}/cancel`) });

  // A choice stands until the status catches up; otherwise a quick second one would undo it.
  const chosen = setMode.isPending || (setMode.isSuccess && stateBeforeMode === state) ? setMode.variables : undefined;
  const planning = chosen?.planMode ?? state.approvalMode === 'plan';
  const mode = chosen?.mode ?? ((planning ? state.planExecutionMode : state.approvalMode) || 'default');

  function edit(next: string) {
    setDraft(draftKey, next);
    setHighlighted(0);
    setDismissed(false);
  }

  function submit() {
    if (!text.trim()) return;
    send.mutate(text);
    edit('');
  }

  function onKeyDown(event: KeyboardEvent) {
    if (event.nativeEvent.isComposing || event.shiftKey) return;
    const match = matches[highlighted];
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (match && step) setHighlighted((highlighted + step + matches.length) % matches.length);
    else if (match && (event.key === 'Tab' || (event.key === 'Enter' && text !== `/${match.name ?? ''}`)))
      edit(`/${match.name ?? ''} `);
    else if (match && event.key === 'Escape') setDismissed(true);
    else if (event.key === 'Enter' && !touch) submit();
    else return;
    event.preventDefault();
  }

  return (
    <div className="composer card">
      {matches.length > 0 && (
        <ul id="commands" className="commands card" role="listbox" aria-label="Commands">
          {matches.map(({ name = '', description, input }, index) => (
            <li
              key={name}
              id={`command-${index}`}
              ref={index === highlighted ? reveal : undefined}
              className="row"
              role="option"
              aria-selected={index === highlighted}
              onMouseDown={(event) => event.preventDefault()}
              onClick={() => edit(`/${name} `)}
            >
              <code className="figure">/{name}</code>
              {input?.hint && <code className="muted clip wide-only">{input.hint}</code>}
              <span className="muted small clip grow">{description}</span>
            </li>
          ))}
        </ul>
      )}
      <textarea
        id="message"
        aria-label="Message"
        aria-autocomplete="list"
        aria-controls={matches.length > 0 ? 'commands' : undefined}
        aria-activedescendant={matches.length > 0 ? `command-${highlighted}` : undefined}
        placeholder={
          planning
            ? 'Describe the task. Nothing changes until you approve a plan.'
            : 'Describe a task, or type / for commands'
        }
        rows={2}
        autoFocus={!touch}
        value={text}
        onChange={(event) => edit(event.target.value)}
        onKeyDown={onKeyDown}
      />
      <div className="row composer-tools">
        <Button icon={ListChecks} aria-pressed={planning} onClick={() => setMode.mutate({ mode, planMode: !planning })}>
          {state.sessionWorkflow ? 'Plan & Review' : 'Plan'}
        </Button>
        <select
          className="bare muted"
          aria-label="Approval mode"
          value={mode}
          onChange={(event) => setMode.mutate({ mode: event.target.value, planMode: planning })}
        >
          {[...executionModes].map(([value, name]) => (
            <option key={value} value={value}>
              {name}
            </option>
          ))}
        </select>
        <span className="grow" />
        {state.model && (
          <select
            className="bare muted model"
            aria-label="Model"
            value={state.model}
            onChange={(event) => setModel.mutate(event.target.value)}
          >
            {[...new Set([...(state.availableModels ?? []), state.model])].map((model) => (
              <option key={model}>{model}</option>
            ))}
          </select>
        )}
        {busy && <IconButton variant={undefined} icon={Square} label="Stop" onClick={() => cancel.mutate()} />}
        {(!busy || text) && (
          <IconButton variant="primary" icon={ArrowUp} label="Send" disabled={!text.trim()} onClick={submit} />
        )}
      </div>
      {planning && !state.sessionWorkflow && (
        <p className="small muted composer-hint">
          To review plans as a graph and follow their agents,{' '}
          <Link className="link" href="/settings">
            turn on Plan & Review
          </Link>
          .
        </p>
      )}
    </div>
  );
}
