import { useMutation } from '@tanstack/react-query';
import { MessageSquare, PanelRightOpen, Pencil, Trash2, Workflow } from 'lucide-react';
import { useEffect, useState } from 'react';
import { useLocation } from 'wouter';
import { remove } from '@/api/http';
import type { DeleteSessionResponse, GetStatusResponse, Step } from '@/api/types';
import { useFollowWorkspace } from '@/api/workspace';
import { announceKept } from '@/changes/data';
import { NARROW, useMedia, useNewRequest, useQueryString, useTitle } from '@/lib/hooks';
import { Page } from '@/shell/Page';
import { Button, IconButton } from '@/ui/Button';
import { Empty, Pending } from '@/ui/Content';
import { DeleteDialog } from '@/ui/Dialog';
import { ChatView } from './ChatView';
import { sessionPath, useFeed, useProjection, type Feed } from './data';
import { Inspector, PlanSummary } from './Inspector';
import { hidePanel, openTab, tabKey, usePanel, workflowTab } from './panel';
import { PlanGraph } from './PlanGraph';
import { RenameDialog } from './RenameDialog';
import { newPromptId, sendPrompt } from './sending';
import { SidePanel } from './SidePanel';

export default function SessionPage({ id }: { id: string }) {
  const feed = useFeed(id);
  useFollowWorkspace(feed.status?.workspaceCwd);
  useTitle(feed.status?.displayName);
  if (!feed.status || feed.error)
    return (
      <Page title="Session">
        <Pending error={feed.error} />
      </Page>
    );
  return <Session id={id} feed={feed} status={feed.status} />;
}

/** The view and the selected step, which live in the address. */
function useView(id: string, enabled: boolean, requestId: string | undefined) {
  const [params, setParams] = useQueryString();
  const asked = params.get('view') === 'cockpit';
  const stepInAddress = params.get('step') ?? undefined;
  // The selection outlasts Back and Forward, so the address follows it, not the reverse.
  const [stepId, select] = useState(stepInAddress);
  const [linked] = useState(stepInAddress !== undefined);
  const cockpit = asked && enabled;

  useEffect(() => {
    if (stepInAddress !== stepId || asked !== cockpit)
      setParams({ step: stepId, view: cockpit ? 'cockpit' : undefined });
  }, [setParams, stepInAddress, stepId, asked, cockpit]);

  useEffect(() => {
    if (cockpit || linked) openTab(id, workflowTab);
  }, [id, cockpit, linked]);

  const panelCoversChat = useMedia(NARROW);
  function showChat() {
    setParams({ view: undefined }, { push: true });
    if (panelCoversChat) hidePanel(id, true);
  }
  // A new request brings the chat back. One that was already waiting does not lock the canvas.
  useNewRequest(requestId, () => {
    if (cockpit) showChat();
    else if (panelCoversChat) hidePanel(id, true);
  });

  return { cockpit, stepId, select, showChat, showCockpit: () => setParams({ view: 'cockpit' }, { push: true }) };
}

function Session({ id, feed, status }: { id: string; feed: Feed; status: GetStatusResponse }) {
  const enabled = status.state?.sessionWorkflow ?? false;
  const { projection, error } = useProjection(id, enabled);
  const plan = projection?.plan;
  const requestId = status.pendingInteractions?.at(-1)?.requestId;
  const { cockpit, stepId, select, showChat, showCockpit } = useView(id, enabled, requestId);
  const [deleting, setDeleting] = useState(false);
  const [renaming, setRenaming] = useState(false);
  const [, navigate] = useLocation();
  const retry = useMutation({
    mutationFn: (step: Step) =>
      sendPrompt(id, { id: newPromptId(), text: `Retry the step "${step.id ?? ''}": ${step.text ?? ''}` }),
  });

  const panel = usePanel(id);
  const tabs = panel.tabs.filter((tab) => tab.kind !== 'workflow' || plan);
  const active = tabs.find((tab) => tabKey(tab) === panel.active) ?? tabs[0];
  const steps = plan?.steps ?? [];
  const selected = steps.find((step) => step.id === stepId) ?? steps.find((step) => step.id === plan?.defaultStepId);
  const openWorkflow = () => openTab(id, workflowTab);

  async function erase() {
    announceKept((await remove<DeleteSessionResponse>(sessionPath(id))).keptWorktrees);
    navigate('/', { replace: true });
  }

  function canvas() {
    if (!projection) return <Pending error={error} />;
    if (!plan)
      return (
        <Empty icon={Workflow} title="This session has no plan yet">
          Switch on Plan & Review in the composer, and the steps that the model proposes appear here.
        </Empty>
      );
    return (
      <PlanGraph
        steps={steps}
        agents={projection.agents}
        selected={selected?.id}
        locate={{ id: plan.defaultStepId ?? '', label: 'Locate current step' }}
        onSelect={(step) => {
          select(step);
          openWorkflow();
        }}
      />
    );
  }

  return (
    <>
      <Page
        title={status.displayName || 'New task'}
        aside={
          <>
            {plan && !cockpit && (
              <Button icon={Workflow} onClick={openWorkflow}>
                Workflow
              </Button>
            )}
            <IconButton icon={Pencil} label="Rename session" onClick={() => setRenaming(true)} />
            <IconButton icon={Trash2} label="Delete session" onClick={() => setDeleting(true)} />
            {active && panel.hidden && (
              <IconButton icon={PanelRightOpen} label="Show panel" onClick={() => hidePanel(id, false)} />
            )}
          </>
        }
      >
        {cockpit ? (
          <div className="fill cockpit">
            <div className="row tab-head">
              <Button icon={MessageSquare} onClick={showChat}>
                Chat
              </Button>
              {plan && <PlanSummary plan={plan} />}
              {requestId && (
                <span className="badge" data-tone="wait">
                  A request waits in the chat
                </span>
              )}
            </div>
            {canvas()}
          </div>
        ) : (
          <ChatView sessionId={id} feed={feed} status={status} onOpenWorkflow={plan && openWorkflow} />
        )}
      </Page>
      {active && !panel.hidden && (
        <SidePanel
          sessionId={id}
          feed={feed}
          tabs={tabs}
          active={active}
          inspector={
            plan && (
              <Inspector
                sessionId={id}
                projection={projection}
                plan={plan}
                selected={selected}
                reduced={cockpit}
                onSelect={select}
                onExpand={showCockpit}
                onRetry={(step) => retry.isPending || retry.mutate(step)}
              />
            )
          }
        />
      )}
      {renaming && <RenameDialog id={id} name={status.displayName ?? ''} onClose={() => setRenaming(false)} />}
      {deleting && (
        <DeleteDialog noun="session" erase={erase} onClose={() => setDeleting(false)}>
          Its agents and its runs stop, and its transcript is erased. Files that it wrote stay.
        </DeleteDialog>
      )}
    </>
  );
}
