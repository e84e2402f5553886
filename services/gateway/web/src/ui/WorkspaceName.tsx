import { Folder } from 'lucide-react';
import { useServer } from '@/api/server';
import { useWorkspace, workspaceName } from '@/api/workspace';

/** Says where a dialog, a request or a page acts. */
export function WorkspaceName() {
  const workspace = useWorkspace();
  const served = useServer().data?.workspaces ?? [];
  return (
    <span className="row muted small workspace-name" title={`In the workspace ${workspace}`}>
      <Folder />
      <span className="clip">{workspaceName(workspace, served)}</span>
    </span>
  );
}
