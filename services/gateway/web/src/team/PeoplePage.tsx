import { useMutation, useQuery } from '@tanstack/react-query';
import { KeyRound, Plus } from 'lucide-react';
import { useState } from 'react';
import { get, post, remove, url } from '@/api/http';
import type { CreateTokenResponse, ListTokensResponse, Role, Token } from '@/api/types';
import { useTitle } from '@/lib/hooks';
import { Page } from '@/shell/Page';
import { Button } from '@/ui/Button';
import { Code, Empty, Notice, Pending } from '@/ui/Content';
import { Dialog } from '@/ui/Dialog';

const roles: Partial<Record<Role, { name: string; detail: string }>> = {
  ROLE_VIEWER: { name: 'Viewer', detail: 'Reads runs and spend.' },
  ROLE_MEMBER: { name: 'Member', detail: 'Also starts runs and sessions, whose commands stay in the sandbox.' },
  ROLE_ADMIN: { name: 'Admin', detail: 'Does everything, and can run commands as the server’s user.' },
};

const formatDay = (time: string) => new Date(time).toLocaleDateString(undefined, { dateStyle: 'medium' });

function describeEnd({ expireTime }: Token, now: number): string {
  if (!expireTime) return 'never expires';
  return `${Date.parse(expireTime) < now ? 'expired' : 'expires'} ${formatDay(expireTime)}`;
}

export default function PeoplePage() {
  useTitle('People');
  const { data, error, refetch, dataUpdatedAt } = useQuery({
    queryKey: ['tokens'],
    queryFn: () => get<ListTokensResponse>('/v1/tokens'),
  });
  const [creating, setCreating] = useState(false);
  const [created, setCreated] = useState<CreateTokenResponse>();
  const [revoking, setRevoking] = useState<Token>();
  const tokens = data?.tokens ?? [];
  const add = (
    <Button icon={Plus} variant="primary" onClick={() => setCreating(true)}>
      New token
    </Button>
  );
  return (
    <Page title="People" aside={data && add}>
      <div className="scroll padded">
        <div className="stack loose sheet measure">
          {!data && <Pending error={error} />}
          {created && tokens.some(({ id }) => id === created.token?.id) && (
            <Notice tone="good" icon={KeyRound} title={`The token for ${created.token?.name}`}>
              Copy it now. It cannot be shown again.
              <Code text={created.secret ?? ''} />
            </Notice>
          )}
          {data && tokens.length === 0 && (
            <Empty icon={KeyRound} title="No one has a token yet">
              The server’s own token is an admin’s. Give each person one of their own.
            </Empty>
          )}
          {tokens.length > 0 && (
            <div className="card divided">
              {tokens.map((token) => (
                <div key={token.id} className="entry">
                  <div className="grow verbatim">
                    <b>{token.name}</b> · {token.role && roles[token.role]?.name}
                    <p className="muted small">
                      <code>{token.id}</code> · created {formatDay(token.createTime ?? '')} ·{' '}
                      {describeEnd(token, dataUpdatedAt)}
                    </p>
                  </div>
                  <Button aria-label={`Revoke ${token.id} of ${token.name}`} onClick={() => setRevoking(token)}>
                    Revoke
                  </Button>
                </div>
              ))}
            </div>
          )}
        </div>
      </div>
      {creating && (
        <CreateDialog
          onClose={() => setCreating(false)}
          onCreated={(reply) => {
            setCreated(reply);
            setCreating(false);
            void refetch();
          }}
        />
      )}
      {revoking && (
        <RevokeDialog
          token={revoking}
          onClose={() => {
            setRevoking(undefined);
            void refetch();
          }}
        />
      )}
    </Page>
  );
}

function CreateDialog({
  onCreated,
  onClose,
}: {
  onCreated: (reply: CreateTokenResponse) => void;
  onClose: () => void;
}) {
  const [name, setName] = useState('');
  const [role, setRole] = useState<Role>('ROLE_MEMBER');
  const [days, setDays] = useState(90);
  const { mutate, isPending, error } = useMutation({
    meta: { showsError: true },
    mutationFn: () =>
      post<CreateTokenResponse>('/v1/tokens', {
        name,
        role,
        expireTime: days ? new Date(Date.now() + days * 86_400_000).toISOString() : undefined,
      }),
    onSuccess: onCreated,
  });
  return (
    <Dialog
      title="New token"
      confirm="Create"
      serverWide
      disabled={isPending}
      error={error}
      onSubmit={mutate}
      onClose={onClose}
    >
      <label className="field">
        <span>Name</span>
        <input className="input" required autoComplete="off" value={name} onChange={(e) => setName(e.target.value)} />
      </label>
      <div className="fields">
        <label className="field">
          <span>Role</span>
          <select className="input" value={role} onChange={(e) => setRole(e.target.value as Role)}>
            {Object.entries(roles).map(([value, { name }]) => (
              <option key={value} value={value}>
                {name}
              </option>
            ))}
          </select>
        </label>
        <label className="field">
          <span>Expires</span>
          <select className="input" value={days} onChange={(e) => setDays(Number(e.target.value))}>
            {[7, 30, 90, 365, 0].map((count) => (
              <option key={count} value={count}>
                {count ? `In ${count} days` : 'Never'}
              </option>
            ))}
          </select>
        </label>
      </div>
      <p className="muted">{roles[role]?.detail}</p>
    </Dialog>
  );
}

function RevokeDialog({ token, onClose }: { token: Token; onClose: () => void }) {
  const { mutate, isPending, error } = useMutation({
    meta: { showsError: true },
    mutationFn: () => remove(url`/v1/tokens/${token.id}`),
    onSuccess: onClose,
  });
  return (
    <Dialog
      title={`Revoke this token of ${token.name}?`}
      confirm="Revoke"
      serverWide
      danger
      disabled={isPending}
      error={error}
      onSubmit={mutate}
      onClose={onClose}
    >
      <p className="muted">It stops working at once, in open pages too. Runs that it started go on.</p>
    </Dialog>
  );
}
