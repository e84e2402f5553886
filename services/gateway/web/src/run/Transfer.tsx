import { useMutation } from '@tanstack/react-query';
import { Download, Upload } from 'lucide-react';
import { useRef } from 'react';
import { useLocation } from 'wouter';
import { request, url } from '@/api/http';
import { useCaller } from '@/api/server';
import type { ImportRunResponseJson } from '@/gen/skein/runner/v1/export_pb';
import { download } from '@/lib/download';
import { IconButton } from '@/ui/Button';
import { toast } from '@/ui/Toasts';

/** Downloads a run that is not live, as `skein export` writes it. */
export function ExportButton({ id }: { id: string }) {
  const { mutate, isPending } = useMutation({
    mutationFn: async () => download(await (await request(url`/v1/runs/${id}/export`)).blob(), `${id}.skein`),
  });
  return <IconButton icon={Download} label="Export run" disabled={isPending} onClick={() => mutate()} />;
}

/** Lets an admin add an exported run to a workspace, and opens it. */
export function ImportButton({ workspace }: { workspace: string }) {
  const [, navigate] = useLocation();
  const picker = useRef<HTMLInputElement>(null);
  const { mutate, isPending } = useMutation({
    async mutationFn(file: File) {
      const response = await request(url`/v1/runs/import?workspace=${workspace}`, { method: 'POST', body: file });
      return (await response.json()) as ImportRunResponseJson;
    },
    onSuccess({ run, warnings = [] }) {
      for (const warning of warnings) toast(warning);
      navigate(url`/runs/${run?.id}`);
    },
  });
  if (!useCaller().isAdmin) return null;
  return (
    <>
      <IconButton icon={Upload} label="Import a run" disabled={isPending} onClick={() => picker.current?.click()} />
      <input
        ref={picker}
        type="file"
        hidden
        onChange={({ target }) => {
          const file = target.files?.[0];
          if (file) mutate(file);
          // Otherwise the same file could not be picked again after a failure.
          target.value = '';
        }}
      />
    </>
  );
}
