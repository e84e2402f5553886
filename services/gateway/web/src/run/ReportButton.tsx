import { useMutation } from '@tanstack/react-query';
import { FileText } from 'lucide-react';
import { useState } from 'react';
import { request, url } from '@/api/http';
import { download } from '@/lib/download';
import { useQueryString } from '@/lib/hooks';
import { IconButton } from '@/ui/Button';
import { Dialog } from '@/ui/Dialog';

const formats = {
  html: { extension: 'html', label: 'HTML: one page, with the graph and the transcripts' },
  markdown: { extension: 'md', label: 'Markdown: for a comment or a summary' },
  sarif: { extension: 'sarif', label: 'SARIF: for code scanning' },
};
type Format = keyof typeof formats;

/** Downloads what `skein report` writes. */
export function ReportButton({ id }: { id: string }) {
  const [params] = useQueryString();
  const [format, setFormat] = useState<Format>();
  const { mutate, isPending, error } = useMutation({
    meta: { showsError: true },
    async mutationFn(chosen: Format) {
      const path = url`/v1/runs/${id}/report?format=${chosen}&findings=${params.get('findings') ?? ''}`;
      download(await (await request(path)).blob(), `${id}.${formats[chosen].extension}`);
    },
    onSuccess: () => setFormat(undefined),
  });
  return (
    <>
      <IconButton icon={FileText} label="Download a report" onClick={() => setFormat('html')} />
      {format && (
        <Dialog
          title="Download a report"
          confirm="Download"
          disabled={isPending}
          error={error}
          onSubmit={() => mutate(format)}
          onClose={() => setFormat(undefined)}
        >
          <p className="muted">It has the findings, failures, changes and spend.</p>
          <select
            className="input"
            aria-label="Format"
            value={format}
            onChange={(event) => setFormat(event.target.value as Format)}
          >
            {Object.entries(formats).map(([value, { label }]) => (
              <option key={value} value={value}>
                {label}
              </option>
            ))}
          </select>
        </Dialog>
      )}
    </>
  );
}
