import type { Command } from '@/api/types';

/** The commands that complete `text`, the best first. There are none once it goes past a command's name. */
export function matchCommands(commands: Command[], text: string): Command[] {
  if (!/^\/\S*$/.test(text)) return [];
  const typed = text.slice(1).toLowerCase();
  const rank = ({ name = '' }: Command) => (name.toLowerCase() === typed ? -1 : name.toLowerCase().indexOf(typed));
  return commands.filter(({ name = '' }) => name.toLowerCase().includes(typed)).sort((a, b) => rank(a) - rank(b));
}
