import type { Point } from '@dagrejs/dagre';

export const MIN_ZOOM = 0.1;
export const MAX_ZOOM = 2;

export interface Size {
  width: number;
  height: number;
}

/** Where the graph's origin lies in its frame, and how large the graph is drawn. */
export interface View extends Point {
  zoom: number;
}

interface Limits {
  margin: number;
  minZoom: number;
  maxZoom: number;
  /** The point to keep in sight when the graph does not fit at `minZoom`. */
  focus: Point;
}

/** The view that shows as much of a graph as its frame has room for. */
export function fitView(graph: Point & Size, frame: Size, { margin, minZoom, maxZoom, focus }: Limits): View {
  const fitting = Math.min((frame.width - 2 * margin) / graph.width, (frame.height - 2 * margin) / graph.height);
  const zoom = Math.max(minZoom, Math.min(maxZoom, fitting));

  /** Centres the graph along one axis. If it overflows, centres the focus, but never past the graph's edges. */
  function place(start: number, length: number, room: number, focused: number): number {
    const fits = length * zoom <= room - margin;
    if (fits) return room / 2 - (start + length / 2) * zoom;
    const atStart = margin - start * zoom;
    const atEnd = room - margin - (start + length) * zoom;
    return Math.min(atStart, Math.max(atEnd, room / 2 - focused * zoom));
  }

  return {
    zoom,
    x: place(graph.x, graph.width, frame.width, focus.x),
    y: place(graph.y, graph.height, frame.height, focus.y),
  };
}
