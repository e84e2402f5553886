import { PanelRightClose, X } from 'lucide-react';
import type { ReactNode } from 'react';
import { IconButton } from '@/ui/Button';
import { Pending } from '@/ui/Content';
import { Tabs } from '@/ui/Tabs';
import { AgentTab } from './AgentTab';
import type { Feed } from './data';
import { DeliverableTab } from './DeliverableTab';
import { closeTab, hidePanel, openTab, tabKey, type PanelTab } from './panel';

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
        {content()}
      </div>
    </aside>
  );
}
