import { select } from 'd3-selection';
import 'd3-transition';
import { zoom, zoomIdentity, zoomTransform, type D3ZoomEvent } from 'd3-zoom';
import type { Point } from '@dagrejs/dagre';
import { MAX_ZOOM, MIN_ZOOM, type View } from './fit';

/** The distance between the dots of the background. */
const GRID = 20;
const GLIDE_MS = 160;
/** A press that moves less than this many pixels is still a click. */
const CLICK_DISTANCE = 4;
/** A pinch sends many small turns of the wheel and a mouse few large ones, so each turn is capped. */
const MAX_WHEEL_TURN = 20;

interface Options {
  /** Inside a scrolling page, which then keeps the wheel and a single finger. */
  inline: boolean;
  onGesture: () => void;
}

export type Viewport = ReturnType<typeof attachViewport>;

/** Lets a person drag and pinch `content` inside `frame`. It sets the styles itself, so a gesture renders nothing. */
export function attachViewport(frame: HTMLElement, content: HTMLElement, { inline, onGesture }: Options) {
  const target = select(frame);

  function isGesture(event: MouseEvent | TouchEvent): boolean {
    // Browsers report a trackpad's pinch as a wheel with Ctrl held.
    if (event.type === 'wheel') return event.ctrlKey;
    return 'touches' in event ? !inline || event.touches.length > 1 : event.button === 0;
  }

  function draw({ transform: { x, y, k }, sourceEvent }: D3ZoomEvent<HTMLElement, unknown>) {
    content.style.transform = `translate(${x}px, ${y}px) scale(${k})`;
    frame.style.backgroundPosition = `${x}px ${y}px`;
    frame.style.backgroundSize = `${GRID * k}px ${GRID * k}px`;
    frame.style.backgroundImage = k < 0.5 ? 'none' : '';
    if (sourceEvent) onGesture();
  }

  const gestures = zoom<HTMLElement, unknown>()
    .scaleExtent([MIN_ZOOM, MAX_ZOOM])
    .clickDistance(CLICK_DISTANCE)
    .wheelDelta(({ deltaY }) => -Math.max(-MAX_WHEEL_TURN, Math.min(MAX_WHEEL_TURN, deltaY)) / 75)
    .filter(isGesture)
    .on('zoom', draw);

  function panWithWheel(event: WheelEvent) {
    if (inline || event.ctrlKey) return;
    event.preventDefault();
    const { k } = zoomTransform(frame);
    gestures.translateBy(target, -event.deltaX / k, -event.deltaY / k);
    onGesture();
  }

  target.call(gestures).on('dblclick.zoom', null).on('wheel.pan', panWithWheel, { passive: false });
  const glide = () => target.transition().duration(GLIDE_MS);

  return {
    show: (view: View) => gestures.transform(target, zoomIdentity.translate(view.x, view.y).scale(view.zoom)),
    zoomBy: (factor: number) => gestures.scaleBy(glide(), factor),
    /** Brings a point of the content to the middle, and zooms in to `leastZoom` if the view is further out. */
    centre({ x, y }: Point, leastZoom: number) {
      const middle = zoomIdentity.translate(frame.clientWidth / 2, frame.clientHeight / 2);
      gestures.transform(glide(), middle.scale(Math.max(leastZoom, zoomTransform(frame).k)).translate(-x, -y));
    },
    detach: () => void target.interrupt().on('.zoom .pan', null),
  };
}
