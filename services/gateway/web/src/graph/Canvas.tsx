import { LocateFixed, Maximize, Minus, Plus } from 'lucide-react';
import { useLayoutEffect, useMemo, useRef, useState, type CSSProperties, type FocusEvent } from 'react';
import { Button, IconButton } from '@/ui/Button';
import { fitView, MIN_ZOOM, type Size } from './fit';
import type { GraphNode, GraphProps } from './Graph';
import { COLUMN_GAP, columnLeft, layOut, NODE_WIDTH, type Layout, type Shape } from './layout';
import { attachViewport, type Viewport } from './viewport';

const BAND_HEIGHT = 44;
/** Below this the cards cannot be read, so the first view shows a part of the graph instead of all. */
const READABLE_ZOOM = 0.62;

/** Lays the graph out again only when its structure changes, and not for news in a card. */
function useLayout(nodes: GraphNode[]): Layout {
  const structure = JSON.stringify(
    nodes.map(({ id, column, height, after }): Shape => ({ id, column, height, after })),
  );
  return useMemo(() => layOut(JSON.parse(structure) as Shape[]), [structure]);
}

export default function Canvas({ nodes, bands = [], selected, locate, inline = false, onSelect }: GraphProps) {
  const { positions, edges, width, height } = useLayout(nodes);
  const byId = new Map(nodes.map((node) => [node.id, node]));
  const frame = useRef<HTMLDivElement>(null);
  const content = useRef<HTMLDivElement>(null);
  const viewport = useRef<Viewport>(undefined);
  const [room, setRoom] = useState<Size>();
  // The view follows the graph and the window until the reader takes over.
  const [view, setView] = useState<'readable' | 'whole' | 'manual'>(inline ? 'whole' : 'readable');

  useLayoutEffect(() => {
    if (!frame.current || !content.current) return;
    viewport.current = attachViewport(frame.current, content.current, { inline, onGesture: () => setView('manual') });
    const observer = new ResizeObserver(([entry]) => setRoom(entry?.contentRect));
    observer.observe(frame.current);
    return () => {
      observer.disconnect();
      viewport.current?.detach();
    };
  }, [inline]);

  const top = bands.length > 0 ? -BAND_HEIGHT : 0;
  const anchor = positions.get(selected ?? locate?.id ?? '');
  useLayoutEffect(() => {
    if (view === 'manual' || !room?.width) return;
    const limits = {
      margin: inline ? 12 : 28,
      minZoom: view === 'whole' ? MIN_ZOOM : READABLE_ZOOM,
      maxZoom: inline ? 1 : 1.1,
      focus: { x: (anchor?.x ?? 0) + NODE_WIDTH / 2, y: anchor?.y ?? 0 },
    };
    viewport.current?.show(fitView({ x: 0, y: top, width, height: height - top }, room, limits));
  }, [view, room, inline, top, width, height, anchor]);

  function centre(id: string, leastZoom: number) {
    const [corner, node] = [positions.get(id), byId.get(id)];
    if (!corner || !node) return;
    setView('manual');
    viewport.current?.centre({ x: corner.x + NODE_WIDTH / 2, y: corner.y + node.height / 2 }, leastZoom);
  }

  function zoomBy(factor: number) {
    setView('manual');
    viewport.current?.zoomBy(factor);
  }

  /** Brings a card into view that the keyboard has reached. */
  function reveal({ target, currentTarget }: FocusEvent<HTMLElement>) {
    const card = target.getBoundingClientRect();
    const edge = currentTarget.getBoundingClientRect();
    const hidden = card.left < edge.left || card.right > edge.right || card.top < edge.top || card.bottom > edge.bottom;
    if (hidden && target.matches(':focus-visible')) centre(target.dataset.id ?? '', MIN_ZOOM);
  }

  return (
    <>
      <div ref={frame} className="graph-frame" onFocus={reveal}>
        {/* Until the frame has been measured, the graph is not in its place. */}
        <div ref={content} className="graph-content" hidden={!room}>
          <svg aria-hidden>
            {edges.map(({ source, target, path }, index) => {
              const lit = selected === source || selected === target;
              const slack = byId.get(target)?.tone === 'idle';
              return <path key={index} d={path} className={`thread ${lit ? 'lit' : ''} ${slack ? 'slack' : ''}`} />;
            })}
          </svg>
          {bands.map((band) => (
            <div
              key={band.column}
              className="graph-band"
              style={{ left: columnLeft(band.column), top, width: columnLeft(band.span) - COLUMN_GAP }}
            >
              {band.content}
            </div>
          ))}
          {[...byId.values()].map((node) => {
            const { x, y } = positions.get(node.id) ?? {};
            const box = { left: x, top: y, width: NODE_WIDTH, height: node.height };
            return <Card key={node.id} node={node} box={box} selected={selected} onSelect={onSelect} />;
          })}
        </div>
      </div>
      <div className="graph-tools card">
        <IconButton icon={Minus} label="Zoom out" data-repeats onClick={() => zoomBy(0.8)} />
        <IconButton icon={Plus} label="Zoom in" data-repeats onClick={() => zoomBy(1.25)} />
        <IconButton icon={Maximize} label="Fit to view" onClick={() => setView('whole')} />
        {locate && (
          <Button
            variant="quiet"
            icon={LocateFixed}
            onClick={() => {
              onSelect?.(locate.id);
              centre(locate.id, 1);
            }}
          >
            {locate.label}
          </Button>
        )}
      </div>
    </>
  );
}

interface CardProps extends Pick<GraphProps, 'selected' | 'onSelect'> {
  node: GraphNode;
  box: CSSProperties;
}

function Card({ node: { id, tone, content }, box, selected, onSelect }: CardProps) {
  const look = { className: 'graph-card', style: box, 'data-tone': tone };
  if (!onSelect) return <div {...look}>{content}</div>;
  return (
    <button {...look} type="button" data-id={id} aria-pressed={id === selected} onClick={() => onSelect(id)}>
      {content}
    </button>
  );
}
