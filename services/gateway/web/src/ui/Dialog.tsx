import { useMutation } from '@tanstack/react-query';
import { useId, useLayoutEffect, useRef, type ReactNode } from 'react';
import { Button } from './Button';
import { Notice } from './Content';
import { WorkspaceName } from './WorkspaceName';

interface Props {
  title: string;
  /** The text of the button that submits. */
  confirm: string;
  danger?: boolean;
  /** It acts on the whole server, so it names no workspace. */
  serverWide?: boolean;
  disabled?: boolean;
  error?: Error | null;
  onSubmit: () => void;
  onClose: () => void;
  children: ReactNode;
}

/** A modal form, open for as long as it is mounted. */
export function Dialog({ title, confirm, danger, serverWide, disabled, error, onSubmit, onClose, children }: Props) {
  const ref = useRef<HTMLDialogElement>(null);
  const titleId = useId();
  useLayoutEffect(() => ref.current?.showModal(), []);
  return (
    <dialog ref={ref} aria-labelledby={titleId} onClose={onClose}>
      <form
        className="stack"
        onSubmit={(event) => {
          event.preventDefault();
          onSubmit();
        }}
      >
        <header className="stack tight">
          <h2 id={titleId}>{title}</h2>
          {!serverWide && <WorkspaceName />}
        </header>
        {children}
        {error && <Notice tone="bad">{error.message}</Notice>}
        <footer className="row">
          <Button onClick={() => ref.current?.close()}>Cancel</Button>
          <Button type="submit" variant={danger ? 'danger' : 'primary'} disabled={disabled}>
            {confirm}
          </Button>
        </footer>
      </form>
    </dialog>
  );
}

export function DeleteDialog({
  noun,
  erase,
  onClose,
  children,
}: { noun: string; erase: () => Promise<void> } & Pick<Props, 'onClose' | 'children'>) {
  const { mutate, isPending, error } = useMutation({ meta: { showsError: true }, mutationFn: erase });
  return (
    <Dialog
      title={`Delete this ${noun}?`}
      confirm="Delete"
      danger
      disabled={isPending}
      error={error}
      onSubmit={mutate}
      onClose={onClose}
    >
      <p className="muted">{children}</p>
    </Dialog>
  );
}
