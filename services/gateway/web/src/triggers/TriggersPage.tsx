import { CalendarClock, KeyRound, Plus } from 'lucide-react';
import { useState } from 'react';
import { useCaller } from '@/api/server';
import { useWorkspace } from '@/api/workspace';
import { useTitle } from '@/lib/hooks';
import { Page } from '@/shell/Page';
import { Button } from '@/ui/Button';
import { Code, Empty, Notice, Pending } from '@/ui/Content';
import { useTriggers } from './data';
import { NewTriggerDialog } from './NewTriggerDialog';
import { NotifyToggle } from './NotifyToggle';
import { TriggerCard } from './TriggerCard';

export default function TriggersPage() {
  useTitle('Triggers');
  const workspace = useWorkspace();
  const { isAdmin } = useCaller();
  const { data, error } = useTriggers(workspace);
  const [creating, setCreating] = useState(false);
  const [made, setMade] = useState<{ id?: string; secret?: string }>();
  const triggers = data?.triggers ?? [];
  const newWebhook = made?.secret && triggers.find(({ id }) => id === made.id);
  const add = (
    <Button icon={Plus} variant="primary" onClick={() => setCreating(true)}>
      New trigger
    </Button>
  );
  return (
    <Page title="Triggers" aside={data && isAdmin && add}>
      <div className="scroll padded">
        <div className="stack loose sheet measure">
          {!data && <Pending error={error} />}
          {newWebhook && (
            <Notice tone="good" icon={KeyRound} title={`The secret for ${newWebhook.spec?.name}`}>
              Sign deliveries with it. Copy it now, since it cannot be shown again.
              <Code text={made.secret ?? ''} />
            </Notice>
          )}
          {data && triggers.length === 0 && (
            <Empty icon={CalendarClock} title="There are no triggers yet">
              A trigger starts a saved workflow on a schedule, or when a webhook is called.
              {!isAdmin && ' An admin can add one.'}
            </Empty>
          )}
          {triggers.map((trigger) => (
            <TriggerCard key={trigger.id} trigger={trigger} />
          ))}
          <NotifyToggle />
        </div>
      </div>
      {creating && (
        <NewTriggerDialog
          onClose={() => setCreating(false)}
          onCreated={(id, secret) => {
            setMade({ id, secret });
            setCreating(false);
          }}
        />
      )}
    </Page>
  );
}
