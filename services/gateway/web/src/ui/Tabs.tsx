import type { KeyboardEvent, ReactNode } from 'react';
import type { Tone } from './Status';

export interface Tab<Id> {
  id: Id;
  label: ReactNode;
  count?: number | string;
  tone?: Tone;
}

interface Props<Id> {
  label: string;
  tabs: Tab<Id>[];
  selected: Id;
  onSelect: (id: Id) => void;
  /** Called for the Delete key. */
  onClose?: (id: Id) => void;
}

export function Tabs<Id extends string>({ label, tabs, selected, onSelect, onClose }: Props<Id>) {
  function onKeyDown(event: KeyboardEvent<HTMLElement>) {
    if (event.key === 'Delete') onClose?.(selected);
    const at = tabs.findIndex((tab) => tab.id === selected);
    const to = { ArrowLeft: at - 1, ArrowRight: at + 1, Home: 0, End: -1 }[event.key];
    if (to === undefined) return;
    event.preventDefault();
    const index = (to + tabs.length) % tabs.length;
    const button = event.currentTarget.children[index] as HTMLElement;
    button.focus();
    button.click();
  }

  return (
    <div className="tabs" role="tablist" aria-label={label} onKeyDown={onKeyDown}>
      {tabs.map((tab) => (
        <button
          key={tab.id}
          ref={tab.id === selected ? reveal : undefined}
          type="button"
          role="tab"
          aria-selected={tab.id === selected}
          tabIndex={tab.id === selected ? 0 : -1}
          onClick={() => onSelect(tab.id)}
        >
          {tab.label}
          {tab.count !== undefined && (
            <span className="count" data-tone={tab.tone ?? 'idle'}>
              {tab.count}
            </span>
          )}
        </button>
      ))}
    </div>
  );
}

export function reveal(element: HTMLElement | null) {
  element?.scrollIntoView({ block: 'nearest', inline: 'nearest' });
}
