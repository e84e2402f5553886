import { useMutation, useQuery } from '@tanstack/react-query';
import { ArrowUp, ListChecks, Square } from 'lucide-react';
import { useState, type KeyboardEvent } from 'react';
import { Link } from 'wouter';
import { get, isTransient, post } from '@/api/http';
import { modeName } from '@/api/modes';
import { useCaller } from '@/api/server';
import { useAllowedModes } from '@/api/settings';
import type { Command, GetSupportedCommandsResponse, SessionState } from '@/api/types';
import { useMedia } from '@/lib/hooks';
import { LockNote } from '@/settings/LockNote';
import { Button, IconButton } from '@/ui/Button';
import { reveal } from '@/ui/Tabs';
import { useChoices } from './choices';
import { matchCommands } from './commands';
import { sessionPath } from './data';
import { editDraft, useDraft } from './drafts';
import { useSend, type Outgoing } from './sending';

interface Props {
  /** Absent for a new task, whose session is made when its first message is sent. */
  sessionId?: string;
  draftKey: string;
  state: SessionState;
  /** A new task's commands. A session's are read when they are needed. */
  commands?: Command[];
  busy?: boolean;
  deliver: (message: Outgoing) => Promise<void>;
}

export function Composer({ sessionId, draftKey, state, commands, busy, deliver }: Props) {
  const { text = '', sent } = useDraft(draftKey);
  const path = sessionPath(sessionId ?? '');
  const touch = useMedia('(pointer: coarse)');
  const [highlighted, setHighlighted] = useState(0);
  const [dismissed, setDismissed] = useState(false);
  const supported = useQuery({
    queryKey: ['commands', sessionId],
    queryFn: () => get<GetSupportedCommandsResponse>(`${path}/supported-commands`),
    enabled: sessionId !== undefined && text.startsWith('/'),
  });
  const matches = dismissed ? [] : matchCommands(commands ?? supported.data?.availableCommands ?? [], text);

  const { choice, deferred, model, choose, chooseModel } = useChoices(draftKey, sessionId, state);
  const { mode, planMode: planning } = choice;
  const modes = useAllowedModes().filter((one) => one !== 'plan');
  const readOnly = modes.length === 0;
  const sending = useSend(draftKey, deliver);
  const submit = () => sending.send(readOnly ? undefined : choice);
  const cancel = useMutation({ mutationFn: () => post(`${path}/cancel`) });
  const { isAdmin } = useCaller();

  function edit(next: string) {
    editDraft(draftKey, { text: next });
    setHighlighted(0);
    setDismissed(false);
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
        rows={1}
        autoFocus={!touch}
        value={text}
        onChange={(event) => edit(event.target.value)}
        onKeyDown={onKeyDown}
      />
      <div className="row composer-tools">
        <Button
          icon={ListChecks}
          aria-pressed={planning}
          disabled={readOnly}
          onClick={() => choose({ mode, planMode: !planning })}
        >
          {state.sessionWorkflow ? 'Plan & Review' : 'Plan'}
        </Button>
        <select
          className="bare muted"
          aria-label="Approval mode"
          hidden={readOnly}
          value={mode}
          onChange={(event) => choose({ mode: event.target.value, planMode: planning })}
        >
          {[...new Set([...modes, mode])].map((one) => (
            <option key={one} value={one}>
              {modeName(one)}
            </option>
          ))}
        </select>
        <span className="grow" />
        {model && (
          <select
            className="bare muted model"
            aria-label="Model"
            value={model}
            onChange={(event) => chooseModel(event.target.value)}
          >
            {[...new Set([...(state.availableModels ?? []), model])].map((one) => (
              <option key={one}>{one}</option>
            ))}
          </select>
        )}
        {busy && <IconButton variant={undefined} icon={Square} label="Stop" onClick={() => cancel.mutate()} />}
        {(!busy || text) && (
          <IconButton
            variant="primary"
            icon={ArrowUp}
            label="Send"
            disabled={sending.isPending || !text.trim()}
            onClick={submit}
          />
        )}
      </div>
      {sending.error && sent && (
        <p className="small toned composer-hint" data-tone="bad" role="alert">
          {isTransient(sending.error)
            ? `${sending.error.message} Send it again: if it did arrive, it will not run twice.`
            : `Not sent: ${sending.error.message}`}
        </p>
      )}
      {deferred && (
        <p className="small toned composer-hint" data-tone="wait">
          This mode is not in force yet. It goes with your next message.
        </p>
      )}
      {state.workflowsEnabled && state.workflowNameOnly && <LockNote className="composer-hint" />}
      {planning && !state.sessionWorkflow && isAdmin && (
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
