import { useQuery } from '@tanstack/react-query';
import { Download, FileText } from 'lucide-react';
import { get, request, url } from '@/api/http';
import type { Artifact } from '@/api/types';
import { download } from '@/lib/download';
import { baseName, formatBytes } from '@/lib/format';
import { Button } from '@/ui/Button';
import { Code, Empty, Pending } from '@/ui/Content';
import { sessionPath } from './data';

/** `version` changes whenever the file is written again. */
export default function DeliverableTab({
  sessionId,
  id,
  version,
}: {
  sessionId: string;
  id: string;
  version: string | undefined;
}) {
  const { data, error, refetch } = useQuery({
    queryKey: ['deliverable', sessionId, id, version],
    queryFn: () => load(sessionId, id),
    gcTime: 0,
  });
  if (!data || error) return <Pending error={error} />;
  const { artifact, bytes, image, text } = data;

  /** The file may have changed with no word of it, as when a person edits it. */
  async function downloadLatest() {
    const latest = await refetch();
    if (latest.isSuccess) download(latest.data.bytes, baseName(artifact.workspacePath ?? id));
  }

  return (
    <>
      <div className="row tab-head">
        <code className="clip grow">{artifact.workspacePath}</code>
        <span className="muted small figure">{formatBytes(bytes.size)}</span>
        <Button icon={Download} onClick={() => void downloadLatest()}>
          Download
        </Button>
      </div>
      <div className="scroll stack panel-body">
        {artifact.kind === 'html' && (
          <>
            <iframe className="preview" title={artifact.title} sandbox="" srcDoc={text} />
            <p className="muted small">This preview has no styles or scripts. Download the file to see all of it.</p>
          </>
        )}
        {image ? (
          <img className="preview" src={image} alt={artifact.title} />
        ) : text !== undefined ? (
          <Code text={text} tall />
        ) : (
          <Empty icon={FileText} title="There is no preview for this kind of file" />
        )}
      </div>
    </>
  );
}

// A model wrote these bytes. A blob: address has this page's origin, and could read the token if it
// were opened as HTML or SVG; so an image gets a data: address.
async function load(sessionId: string, id: string) {
  const path = `${sessionPath(sessionId)}/artifacts`;
  const [{ artifacts }, response] = await Promise.all([
    get<{ artifacts?: Artifact[] }>(path),
    request(path + url`/${id}`),
  ]);
  const artifact = artifacts?.find((one) => one.id === id) ?? {};
  const bytes = await response.blob();
  const textual = artifact.kind === 'notebook' || artifact.kind === 'html' || artifact.mimeType?.startsWith('text/');
  return {
    artifact,
    bytes,
    image: artifact.kind === 'image' ? await dataAddress(new Blob([bytes], { type: artifact.mimeType })) : undefined,
    text: textual ? await bytes.text() : undefined,
  };
}

function dataAddress(blob: Blob): Promise<string> {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result as string);
    reader.onerror = reject;
    reader.readAsDataURL(blob);
  });
}
