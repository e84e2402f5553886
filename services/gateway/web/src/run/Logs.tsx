import { useVirtualizer } from '@tanstack/react-virtual';
import { ScrollText } from 'lucide-react';
import type { LogLine, Run } from '@/api/types';
import { formatClock } from '@/lib/format';
import { useFollowEnd } from '@/lib/hooks';
import { Empty } from '@/ui/Content';
import { isLive } from './model';

export default function Logs({ run, logs }: { run: Run; logs: LogLine[] }) {
  const scroller = useFollowEnd(isLive(run));
  const list = useVirtualizer({
    count: logs.length,
    getScrollElement: () => scroller.current,
    estimateSize: () => 26,
    overscan: 10,
    paddingStart: 12,
    paddingEnd: 12,
  });
  return (
    <>
      {logs.length === 0 && (
        <Empty icon={ScrollText} title="Nothing is logged">
          Lines from the script's log() and console appear here.
        </Empty>
      )}
      <div ref={scroller} className="scroll" role="log" aria-live="off" tabIndex={0} hidden={logs.length === 0}>
        <div style={{ height: list.getTotalSize() }}>
          {list.getVirtualItems().map(({ index, start }) => {
            const { time, text, warning, system } = logs[index] ?? {};
            return (
              <div
                key={index}
                ref={list.measureElement}
                data-index={index}
                className="log-line mono"
                style={{ top: start }}
              >
                <time className="muted">{formatClock(time)}</time>
                <span className="verbatim toned" data-tone={warning ? 'wait' : system ? 'idle' : undefined}>
                  {text}
                </span>
              </div>
            );
          })}
        </div>
      </div>
    </>
  );
}
