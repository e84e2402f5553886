import { PanelLeft } from 'lucide-react';
import type { ReactNode } from 'react';
import { Link } from 'wouter';
import { useServer } from '@/api/server';
import { IconButton } from '@/ui/Button';
import { WorkspaceName } from '@/ui/WorkspaceName';

interface Props {
  title: string;
  parent?: { href: string; title: string };
  /** The right end of the header. */
  aside?: ReactNode;
  children: ReactNode;
}

export function Page({ title, parent, aside, children }: Props) {
  const { workspaces = [] } = useServer().data ?? {};
  return (
    <main id="main" className="fill" tabIndex={-1}>
      <header className="bar">
        <IconButton className="menu-button" icon={PanelLeft} label="Menu" popoverTarget="sidebar" />
        {parent && (
          <>
            <Link className="muted crumb" href={parent.href}>
              {parent.title}
            </Link>
            <span className="muted" aria-hidden>
              /
            </span>
          </>
        )}
        <h1 className="clip grow" title={title}>
          {title}
        </h1>
        {workspaces.length > 1 && <WorkspaceName />}
        {aside}
      </header>
      {children}
    </main>
  );
}
