import { Lock } from 'lucide-react';
import { describeOrigin, useSetting } from '@/api/settings';

export const LOCK = 'tools.workflowNameOnly';

/** Says that the name-only lock is on, and why. A session keeps it although the setting has been turned off since. */
export function LockNote({ className = '' }: { className?: string }) {
  const setting = useSetting(LOCK);
  const reason =
    setting?.valueJson === 'true' ? `Set by ${describeOrigin(setting)}.` : 'It was on when this session was opened.';
  return (
    <p className={`row small muted ${className}`}>
      <Lock />
      <span className="verbatim grow">
        Saved workflows only: the model may run them by name, and may not write its own. {setting && reason}
      </span>
    </p>
  );
}
