/** The approval modes in which work is carried out, and their names for people. */
export const executionModes = new Map([
  ['default', 'Ask first'],
  ['auto-edit', 'Accept edits'],
  ['yolo', 'Allow all'],
]);

/** The strictest first. */
export const allModes = ['plan', ...executionModes.keys()];

export function modeName(mode: string | undefined): string | undefined {
  return mode === 'plan' ? 'Read only' : (executionModes.get(mode ?? '') ?? mode);
}
