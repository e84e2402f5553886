import { PanelRightClose, X } from 'lucide-react';
import { lazy, type ReactNode } from 'react';
import { Boundary } from '@/ui/Boundary';
import { IconButton } from '@/ui/Button';
import { Pending } from '@/ui/Content';
import { Tabs } from '@/ui/Tabs';
import type { Feed } from './data';
import { closeTab, hidePanel, openTab, tabKey, type PanelTab } from './panel';

const AgentTab = lazy(() => import('./AgentTab'));
const DeliverableTab = lazy(() => import('./DeliverableTab'));

interface Props {
  sessionId: string;
  feed: Feed;
  tabs: PanelTab[];
  active: PanelTab;
  inspector: ReactNode;
}

export function SidePanel({ sessionId, feed: { chat, status }, tabs, active, inspector }: Props) {
  function content() {
    if (active.kind === 'workflow') return inspector;
    if (active.kind === 'deliverable') {
      const written = chat?.items.findLast((item) => item.kind === 'artifact' && item.artifact.id === active.id);
      return <DeliverableTab sessionId={sessionId} id={active.id} version={written?.key} />;
    }
    const task = chat?.tasks.get(active.id);
    return task ? <AgentTab sessionId={sessionId} task={task} workspace={status?.workspaceCwd} /> : <Pending />;
  }

  return (
    <aside className="panel" aria-label="Details">
      <header className="bar panel-tabs">
        <Tabs
          label="Details"
          tabs={tabs.map((tab) => ({
            id: tabKey(tab),
            label: (
              <>
                <span className="clip">{tab.title}</span>
                {/* For the pointer. From the keyboard, Delete closes a tab. */}
                <span
                  className="tab-close"
                  title="Close tab"
                  aria-hidden
                  onClick={(event) => {
                    event.stopPropagation();
                    closeTab(sessionId, tabKey(tab));
                  }}
                >
                  <X />
                </span>
              </>
            ),
          }))}
          selected={tabKey(active)}
          onSelect={(key) => openTab(sessionId, tabs.find((tab) => tabKey(tab) === key) ?? active)}
          onClose={(key) => closeTab(sessionId, key)}
        />
        <IconButton icon={PanelRightClose} label="Hide panel" onClick={() => hidePanel(sessionId, true)} />
      </header>
      <div key={tabKey(active)} className="fill" role="tabpanel" aria-label={active.title}>
        <Boundary>{content()}</Boundary>
      </div>
    </aside>
  );
}
