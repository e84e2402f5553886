import {
  Circle,
  CircleAlert,
  CircleCheck,
  CircleDashed,
  CircleDot,
  CirclePause,
  CircleSlash,
  CircleX,
  Hourglass,
  LoaderCircle,
  Recycle,
  Unplug,
  type LucideIcon,
} from 'lucide-react';

export type Tone = 'idle' | 'active' | 'good' | 'bad' | 'wait' | 'reused';

const states = {
  queued: { label: 'Queued', tone: 'idle', icon: CircleDashed },
  blocked: { label: 'Blocked', tone: 'idle', icon: CircleDashed },
  ready: { label: 'Ready', tone: 'idle', icon: Circle },
  in_progress: { label: 'In progress', tone: 'active', icon: CircleDot },
  running: { label: 'Running', tone: 'active', icon: LoaderCircle },
  waiting: { label: 'Waiting', tone: 'wait', icon: Hourglass },
  pausing: { label: 'Pausing', tone: 'wait', icon: LoaderCircle },
  paused: { label: 'Paused', tone: 'wait', icon: CirclePause },
  interrupted: { label: 'Interrupted', tone: 'wait', icon: Unplug },
  completed: { label: 'Completed', tone: 'good', icon: CircleCheck },
  partial: { label: 'Completed with failures', tone: 'wait', icon: CircleAlert },
  cached: { label: 'Reused', tone: 'reused', icon: Recycle },
  attention: { label: 'Needs attention', tone: 'bad', icon: CircleAlert },
  failed: { label: 'Failed', tone: 'bad', icon: CircleX },
  cancelled: { label: 'Cancelled', tone: 'idle', icon: CircleSlash },
  refused: { label: 'Refused', tone: 'idle', icon: CircleSlash },
  offline: { label: 'Reconnecting', tone: 'wait', icon: LoaderCircle },
} satisfies Record<string, { label: string; tone: Tone; icon: LucideIcon }>;

/** One vocabulary for runs, calls, steps, agents and tools, so that a state looks the same everywhere. */
export type State = keyof typeof states;

export const labelOf = (state: State): string => states[state].label;
export const toneOf = (state: State): Tone => states[state].tone;

function Icon({ state }: { state: State }) {
  const { icon: Shape } = states[state];
  return <Shape className={Shape === LoaderCircle ? 'spin' : undefined} />;
}

export function Glyph({ state }: { state: State }) {
  return (
    <span className="glyph" data-tone={toneOf(state)} role="img" aria-label={labelOf(state)} title={labelOf(state)}>
      <Icon state={state} />
    </span>
  );
}

export function Badge({ state }: { state: State }) {
  return (
    <span className="badge" data-tone={toneOf(state)}>
      <Icon state={state} />
      {labelOf(state)}
    </span>
  );
}

const MAX_STITCHES = 40;

/** Progress, with a stitch for each item while they are few, and a length for each state beyond that. */
export function Strand({ parts, label }: { parts: [State, number][]; label: string }) {
  const total = parts.reduce((sum, [, count]) => sum + count, 0);
  const stitches = parts.flatMap(([state, count]) => {
    if (total > MAX_STITCHES) return count ? [{ state, count }] : [];
    return Array.from({ length: count }, () => ({ state, count: 1 }));
  });
  return (
    <div className="strand" role="img" aria-label={label}>
      {stitches.map(({ state, count }, index) => (
        <span key={index} data-tone={toneOf(state)} style={{ flexGrow: count }} />
      ))}
    </div>
  );
}
