import { X } from 'lucide-react';
import { create } from 'zustand';
import { IconButton } from './Button';
import { Notice } from './Content';
import type { Tone } from './Status';

const useToasts = create<{ toasts: { text: string; tone: Tone }[] }>(() => ({ toasts: [] }));

function dismiss(text: string) {
  useToasts.setState(({ toasts }) => ({ toasts: toasts.filter((toast) => toast.text !== text) }));
}

/** Shows a message until it is dismissed, or newer ones push it out. */
export function toast(text: string, tone: Tone = 'bad') {
  dismiss(text);
  useToasts.setState(({ toasts }) => ({ toasts: [...toasts.slice(-2), { text, tone }] }));
}

export function Toasts() {
  const { toasts } = useToasts();
  return (
    <div className="toasts stack" aria-live="polite">
      {toasts.map(({ text, tone }) => (
        <Notice key={text} tone={tone}>
          <div className="row">
            <span className="grow">{text}</span>
            <IconButton icon={X} label="Dismiss" onClick={() => dismiss(text)} />
          </div>
        </Notice>
      ))}
    </div>
  );
}
