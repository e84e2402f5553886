import { expect, test } from 'vitest';
import { fitView } from './fit';

const frame = { width: 400, height: 400 };
const limits = { margin: 20, minZoom: 0.5, maxZoom: 1, focus: { x: 0, y: 0 } };

test('a graph that fits is centred, and shrunk only as far as it must be', () => {
  expect(fitView({ x: 0, y: -40, width: 200, height: 100 }, frame, limits)).toEqual({ zoom: 1, x: 100, y: 190 });
  expect(fitView({ x: 0, y: 0, width: 480, height: 80 }, frame, limits)).toEqual({ zoom: 0.75, x: 20, y: 170 });
});

test('a graph that overflows keeps its focus in sight, and no empty room beyond its edges', () => {
  const xFor = (x: number) =>
    fitView({ x: 0, y: 0, width: 2000, height: 80 }, frame, { ...limits, focus: { x, y: 0 } }).x;
  expect([0, 1000, 2000].map(xFor)).toEqual([20, -300, -620]);
});
