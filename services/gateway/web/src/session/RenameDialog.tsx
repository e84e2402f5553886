import { useMutation } from '@tanstack/react-query';
import { useState } from 'react';
import { patch } from '@/api/http';
import { Dialog } from '@/ui/Dialog';
import { sessionPath } from './data';

export function RenameDialog({ id, name, onClose }: { id: string; name: string; onClose: () => void }) {
  const [displayName, setDisplayName] = useState(name);
  const { mutate, isPending, error } = useMutation({
    meta: { showsError: true },
    mutationFn: () => patch(sessionPath(id), { displayName }),
    onSuccess: onClose,
  });
  return (
    <Dialog
      title="Rename this session"
      confirm="Rename"
      disabled={isPending || !displayName.trim()}
      error={error}
      onSubmit={mutate}
      onClose={onClose}
    >
      <input
        className="input"
        aria-label="Name"
        maxLength={256}
        value={displayName}
        onFocus={(event) => event.target.select()}
        onChange={(event) => setDisplayName(event.target.value)}
      />
    </Dialog>
  );
}
