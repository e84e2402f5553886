import {
  Graph,
  layout,
  type EdgeLabel,
  type GraphLabel,
  type LayoutOptions,
  type NodeLabel,
  type Point,
  type RankerFunction,
} from '@dagrejs/dagre';

export const NODE_WIDTH = 216;
export const COLUMN_GAP = 56;

export interface Shape {
  id: string;
  column: number;
  height: number;
  /** Ids of the nodes that it depends on. */
  after: string[];
}

export interface Layout {
  /** The top left corner of each node. */
  positions: Map<string, Point>;
  edges: { source: string; target: string; path: string }[];
  width: number;
  height: number;
}

export const columnLeft = (column: number): number => column * (NODE_WIDTH + COLUMN_GAP);

/**
 * Lays a graph out from left to right. The caller fixes each node's column and
 * the order in a column; dagre chooses the heights, and leaves lanes for edges that skip columns.
 */
export function layOut(shapes: Shape[]): Layout {
  const byId = new Map(shapes.map((shape, index) => [shape.id, { ...shape, key: `n${index}` }]));
  const nodes = [...byId.values()];
  const links = nodes.flatMap((to) => to.after.flatMap((id) => byId.get(id) ?? []).map((from) => ({ from, to })));

  const columns = new Map(nodes.map((node) => [node.key, node.column]));
  // dagre keeps the odd ranks for edge labels.
  const ranker: RankerFunction = (graph) => {
    for (const key of graph.nodes()) graph.node(key).rank = 2 * (columns.get(key) ?? 0);
  };
  const graph = new Graph<GraphLabel, NodeLabel, EdgeLabel>();
  // dagre takes a function as ranker, although its types list only the built-in ones.
  graph.setGraph({ rankdir: 'LR', nodesep: 16, edgesep: 8, ranker: ranker as never });
  for (const node of nodes) graph.setNode(node.key, { width: NODE_WIDTH, height: node.height });
  for (const { from, to } of links) if (from.column < to.column) graph.setEdge(from.key, to.key, {});
  // dagre orders nodes and lanes to avoid crossings; then each column's nodes take its places in list order.
  const customOrder: LayoutOptions['customOrder'] = (working, order) => {
    order(working);
    for (const column of new Set(columns.values())) {
      const labels = nodes.filter((node) => node.column === column).map((node) => working.node(node.key));
      const places = labels.map((label) => label.order ?? 0).sort((a, b) => a - b);
      for (const [index, label] of labels.entries()) label.order = places[index];
    }
  };
  if (nodes.length > 0) layout(graph, { customOrder });

  const middle = (key: string) => graph.node(key).y ?? 0;
  const edges = links.map(({ from, to }) => {
    const points = from.column < to.column ? (graph.edge(from.key, to.key).points ?? []) : [];
    let y = middle(from.key);
    let path = `M${columnLeft(from.column) + NODE_WIDTH} ${y}`;
    for (let column = from.column + 1; column < to.column; column++) {
      const lane = points[2 * (column - from.column)]?.y ?? y;
      path += `${bend(y, columnLeft(column), lane)}h${NODE_WIDTH}`;
      y = lane;
    }
    // Within a column, as in a cycle, the edge loops round the right side.
    const right = columnLeft(to.column) + NODE_WIDTH;
    path +=
      from.column < to.column
        ? bend(y, columnLeft(to.column), middle(to.key))
        : `C${right + 32} ${y} ${right + 32} ${middle(to.key)} ${right} ${middle(to.key)}`;
    return { source: from.id, target: to.id, path };
  });

  return {
    positions: new Map(
      nodes.map((node) => [node.id, { x: columnLeft(node.column), y: middle(node.key) - node.height / 2 }]),
    ),
    edges,
    width: columnLeft(Math.max(0, ...columns.values())) + NODE_WIDTH,
    height: Math.max(1, ...nodes.map((node) => middle(node.key) + node.height / 2)),
  };
}

/** An S-curve across the gap that ends at `x`. */
function bend(fromY: number, x: number, toY: number): string {
  const half = x - COLUMN_GAP / 2;
  return `C${half} ${fromY} ${half} ${toY} ${x} ${toY}`;
}
