import { create } from 'zustand';
import { persist } from 'zustand/middleware';
import { shareAcrossTabs } from '@/lib/storage';

/** `id` is that of the task or the artifact. */
export interface PanelTab {
  kind: 'workflow' | 'agent' | 'deliverable';
  id: string;
  title: string;
}

export interface PanelState {
  tabs: PanelTab[];
  active?: string;
  hidden?: boolean;
}

export const workflowTab: PanelTab = { kind: 'workflow', id: '', title: 'Workflow' };

export const tabKey = ({ kind, id }: PanelTab): string => `${kind}:${id}`;

const REMEMBERED_SESSIONS = 50;

const usePanels = shareAcrossTabs(
  create(persist<{ panels: [sessionId: string, PanelState][] }>(() => ({ panels: [] }), { name: 'skein.panels' })),
);

const closed: PanelState = { tabs: [] };

const panelOf = (sessionId: string, { panels } = usePanels.getState()) =>
  panels.find(([id]) => id === sessionId)?.[1] ?? closed;

export const usePanel = (sessionId: string): PanelState => usePanels((state) => panelOf(sessionId, state));

function save(sessionId: string, panel: PanelState) {
  const others = usePanels.getState().panels.filter(([id]) => id !== sessionId);
  usePanels.setState({ panels: [[sessionId, panel], ...others.slice(0, REMEMBERED_SESSIONS - 1)] });
}

export function openTab(sessionId: string, tab: PanelTab) {
  const { tabs } = panelOf(sessionId);
  save(sessionId, {
    tabs: tabs.some((other) => tabKey(other) === tabKey(tab)) ? tabs : [...tabs, tab],
    active: tabKey(tab),
  });
}

export function closeTab(sessionId: string, key: string) {
  const { tabs, active } = panelOf(sessionId);
  const rest = tabs.filter((tab) => tabKey(tab) !== key);
  const neighbour = rest[Math.max(0, tabs.findIndex((tab) => tabKey(tab) === key) - 1)];
  save(sessionId, { tabs: rest, active: active === key ? neighbour && tabKey(neighbour) : active });
}

export function hidePanel(sessionId: string, hidden: boolean) {
  save(sessionId, { ...panelOf(sessionId), hidden });
}
