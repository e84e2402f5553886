import {
  Background,
  BaseEdge,
  getViewportForBounds,
  Handle,
  Panel,
  Position,
  ReactFlow,
  ReactFlowProvider,
  useReactFlow,
  ViewportPortal,
  type Edge,
  type EdgeProps,
  type Node,
  type NodeProps,
} from '@xyflow/react';
import '@xyflow/react/base.css';
import { LocateFixed, Maximize, Minus, Plus } from 'lucide-react';
import { createContext, use, useEffect, useMemo, useRef, useState } from 'react';
import { Button, IconButton } from '@/ui/Button';
import type { GraphNode, GraphProps } from './Graph';
import { COLUMN_GAP, columnLeft, layOut, NODE_WIDTH, type Shape } from './layout';

const BAND_HEIGHT = 44;
const MIN_ZOOM = 0.1;
/** Below this the cards cannot be read, so the first view shows a part of the graph instead of all. */
const READABLE_ZOOM = 0.62;

// Content reaches the cards around React Flow, so it only hears of changes in structure.
const Cards = createContext<{ byId: Map<string, GraphNode> } & Pick<GraphProps, 'selected' | 'onSelect'>>({
  byId: new Map(),
});

function CardNode({ id }: NodeProps) {
  return (
    <>
      <Handle type="target" position={Position.Left} />
      <Card id={id} />
      <Handle type="source" position={Position.Right} />
    </>
  );
}

function Card({ id }: { id: string }) {
  const { byId, selected, onSelect } = use(Cards);
  const node = byId.get(id);
  if (!node) return null;
  if (!onSelect) {
    return (
      <div className="graph-card" data-tone={node.tone}>
        {node.content}
      </div>
    );
  }
  return (
    <button
      type="button"
      className="graph-card"
      data-id={id}
      data-tone={node.tone}
      aria-pressed={id === selected}
      onClick={() => onSelect(id)}
    >
      {node.content}
    </button>
  );
}

function Thread({ source, target, data }: EdgeProps<Edge<{ path: string }>>) {
  const { byId, selected } = use(Cards);
  const lit = selected === source || selected === target;
  const slack = byId.get(target)?.tone === 'idle';
  return (
    <BaseEdge
      path={data?.path ?? ''}
      interactionWidth={0}
      className={`thread ${lit ? 'lit' : ''} ${slack ? 'slack' : ''}`}
    />
  );
}

const nodeTypes = { card: CardNode };
const edgeTypes = { thread: Thread };

function useStructure(nodes: GraphNode[]) {
  const structure = JSON.stringify(
    nodes.map(({ id, column, height, after }): Shape => ({ id, column, height, after })),
  );
  return useMemo(() => {
    const shapes = JSON.parse(structure) as Shape[];
    const { positions, edges, width, height } = layOut(shapes);
    const flowNodes = shapes.map(({ id, height }): Node => ({
      id,
      type: 'card',
      data: {},
      position: positions.get(id) ?? { x: 0, y: 0 },
      width: NODE_WIDTH,
      height,
      handles: [
        { type: 'target', position: Position.Left, x: 0, y: height / 2 },
        { type: 'source', position: Position.Right, x: NODE_WIDTH, y: height / 2 },
      ],
    }));
    const flowEdges = edges.map(({ source, target, path }, index): Edge => ({
      id: String(index),
      type: 'thread',
      source,
      target,
      data: { path },
    }));
    return { flowNodes, flowEdges, width, height };
  }, [structure]);
}

function useSize() {
  const ref = useRef<HTMLDivElement>(null);
  const [size, setSize] = useState({ width: 0, height: 0 });
  useEffect(() => {
    const observer = new ResizeObserver(([entry]) => entry && setSize(entry.contentRect));
    if (ref.current) observer.observe(ref.current);
    return () => observer.disconnect();
  }, []);
  return [ref, size] as const;
}

function Flow({ nodes, bands = [], selected, locate, inline, onSelect }: GraphProps) {
  const flow = useReactFlow();
  const { flowNodes, flowEdges, width, height } = useStructure(nodes);
  const [frame, size] = useSize();
  const cards = useMemo(
    () => ({ byId: new Map(nodes.map((node) => [node.id, node])), selected, onSelect }),
    [nodes, selected, onSelect],
  );
  // The view follows the graph and the window until the reader takes over.
  const [view, setView] = useState<'readable' | 'whole' | 'manual'>(inline ? 'whole' : 'readable');

  const top = bands.length > 0 ? -BAND_HEIGHT : 0;
  const anchor = flowNodes.find((node) => node.id === (selected ?? locate?.id))?.position;
  useEffect(() => {
    if (view === 'manual' || size.width === 0) return;
    const margin = inline ? 12 : 28;
    const bounds = { x: 0, y: top, width, height: height - top };
    const fit = getViewportForBounds(
      bounds,
      size.width,
      size.height,
      view === 'whole' ? MIN_ZOOM : READABLE_ZOOM,
      inline ? 1 : 1.1,
      `${margin}px`,
    );
    // Along an axis that overflows, centre on the anchor without leaving the graph.
    const place = (centred: number, start: number, length: number, room: number, focus: number) =>
      length * fit.zoom <= room - margin
        ? centred
        : Math.min(
            margin - start * fit.zoom,
            Math.max(room - margin - (start + length) * fit.zoom, room / 2 - focus * fit.zoom),
          );
    void flow.setViewport({
      zoom: fit.zoom,
      x: place(fit.x, 0, width, size.width, (anchor?.x ?? 0) + NODE_WIDTH / 2),
      y: place(fit.y, top, bounds.height, size.height, anchor?.y ?? 0),
    });
  }, [flow, view, size, inline, top, width, height, anchor]);

  function centre(id: string | undefined, zoom: number) {
    const node = flowNodes.find((candidate) => candidate.id === id);
    if (!node) return;
    setView('manual');
    void flow.setCenter(node.position.x + NODE_WIDTH / 2, node.position.y + (node.height ?? 0) / 2, {
      zoom,
      duration: 200,
    });
  }

  function zoomBy(factor: number) {
    setView('manual');
    void flow.zoomTo(flow.getZoom() * factor, { duration: 120 });
  }

  return (
    <Cards value={cards}>
      <ReactFlow
        ref={frame}
        nodes={flowNodes}
        edges={flowEdges}
        nodeTypes={nodeTypes}
        edgeTypes={edgeTypes}
        minZoom={MIN_ZOOM}
        maxZoom={2}
        nodesDraggable={false}
        nodesConnectable={false}
        nodesFocusable={false}
        edgesFocusable={false}
        elementsSelectable={false}
        deleteKeyCode={null}
        panActivationKeyCode={null}
        panOnScroll={!inline}
        zoomOnScroll={false}
        zoomOnDoubleClick={false}
        preventScrolling={!inline}
        onMove={(event) => event && setView('manual')}
        onFocus={({ target, currentTarget }) => {
          const card = target.getBoundingClientRect();
          const room = currentTarget.getBoundingClientRect();
          const hidden =
            card.left < room.left || card.right > room.right || card.top < room.top || card.bottom > room.bottom;
          if (hidden && target.matches(':focus-visible')) centre(target.dataset.id, flow.getZoom());
        }}
      >
        <Background gap={20} size={1.2} color="var(--line-strong)" />
        <ViewportPortal>
          {bands.map(({ column, span, content }) => (
            <div
              key={column}
              className="graph-band"
              style={{ left: columnLeft(column), top, width: columnLeft(span) - COLUMN_GAP }}
            >
              {content}
            </div>
          ))}
        </ViewportPortal>
        <Panel position="bottom-left" className="graph-tools card">
          <IconButton icon={Minus} label="Zoom out" data-repeats onClick={() => zoomBy(0.8)} />
          <IconButton icon={Plus} label="Zoom in" data-repeats onClick={() => zoomBy(1.25)} />
          <IconButton icon={Maximize} label="Fit to view" onClick={() => setView('whole')} />
          {locate && (
            <Button
              variant="quiet"
              icon={LocateFixed}
              onClick={() => {
                onSelect?.(locate.id);
                centre(locate.id, Math.max(1, flow.getZoom()));
              }}
            >
              {locate.label}
            </Button>
          )}
        </Panel>
      </ReactFlow>
    </Cards>
  );
}

export default function Canvas(props: GraphProps) {
  return (
    <ReactFlowProvider>
      <Flow {...props} />
    </ReactFlowProvider>
  );
}
