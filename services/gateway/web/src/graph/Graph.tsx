import { lazy, type ReactNode } from 'react';
import { Boundary } from '@/ui/Boundary';
import type { Tone } from '@/ui/Status';
import type { Shape } from './layout';

export interface GraphNode extends Shape {
  tone: Tone;
  content: ReactNode;
}

/** A heading over a range of columns. */
export interface GraphBand {
  column: number;
  span: number;
  content: ReactNode;
}

export interface GraphProps {
  label: string;
  nodes: GraphNode[];
  bands?: GraphBand[];
  selected?: string;
  /** The node that a "locate" button brings into view, and that button's text. */
  locate?: { id: string; label: string };
  /** Inside a scrolling page: the wheel scrolls the page, and the whole graph stays in view. */
  inline?: boolean;
  onSelect?: (id: string) => void;
}

const Canvas = lazy(() => import('./Canvas'));

/** A dependency graph. The code that lays it out loads when the first one is shown. */
export function Graph(props: GraphProps) {
  return (
    <div className={props.inline ? 'graph inline' : 'graph fill'} role="group" aria-label={props.label}>
      <Boundary>
        <Canvas {...props} />
      </Boundary>
    </div>
  );
}
