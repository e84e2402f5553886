import { expect, test } from 'vitest';
import { columnLeft, layOut, type Shape } from './layout';

test('keeps columns and their order, without overlap, on generated graphs', () => {
  let seed = 11;
  const below = (limit: number) => (seed = (seed * 48271) % 2147483647) % limit;
  for (let round = 0; round < 60; round++) {
    const shapes: Shape[] = [];
    for (let index = below(16); index >= 0; index--)
      shapes.push({ id: `s${index}`, column: below(4), height: 40 + below(60), after: [] });
    for (const shape of shapes)
      shape.after = shapes.filter((other) => other.column < shape.column && below(3) === 0).map(({ id }) => id);

    const { positions, edges } = layOut(shapes);
    const bottoms = new Map<number, number>();
    for (const { id, column, height } of shapes) {
      const { x, y } = positions.get(id) ?? { x: NaN, y: NaN };
      expect(x).toBe(columnLeft(column));
      expect(y).toBeGreaterThanOrEqual(bottoms.get(column) ?? 0);
      bottoms.set(column, y + height);
    }
    expect(edges).toHaveLength(shapes.flatMap(({ after }) => after).length);
    for (const { path } of edges) expect(path).not.toMatch(/NaN|undefined/);
  }
});

test('takes cycles, unknown dependencies, any id, and no nodes at all', () => {
  const { edges } = layOut([
    { id: '__proto__', column: 0, height: 50, after: ['constructor', 'missing'] },
    { id: 'constructor', column: 0, height: 50, after: ['__proto__'] },
  ]);
  expect(edges.map(({ source }) => source)).toEqual(['constructor', '__proto__']);
  expect(layOut([]).edges).toEqual([]);
});
