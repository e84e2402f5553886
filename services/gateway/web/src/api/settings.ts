import { useQuery } from '@tanstack/react-query';
import { get, url } from './http';
import { allModes } from './modes';
import type { ExplainSettingsResponse, Setting } from './types';
import { useWorkspace } from './workspace';

export function useSettings() {
  const workspace = useWorkspace();
  return useQuery({
    queryKey: ['settings', workspace],
    queryFn: () => get<ExplainSettingsResponse>(url`/v1/settings?workspace=${workspace}`),
  });
}

export function useSetting(key: string): Setting | undefined {
  return useSettings().data?.settings?.find((setting) => setting.key === key);
}

/** The approval modes within the operator's ceiling, the strictest first. */
export function useAllowedModes(): string[] {
  const ceiling = useSetting('skein.limits.approvalMode')?.valueJson;
  const last = allModes.findIndex((mode) => JSON.stringify(mode) === ceiling);
  return last < 0 ? allModes : allModes.slice(0, last + 1);
}

const scopeNames: Partial<Record<string, string>> = {
  SCOPE_SYSTEM_DEFAULTS: 'the system’s defaults',
  SCOPE_USER: 'the user’s settings',
  SCOPE_WORKSPACE: 'the workspace’s settings',
  SCOPE_SYSTEM: 'the System settings',
};

/** What gives a setting its value, as the end of a sentence. */
export function describeOrigin({ variable, scope, sources = [] }: Setting): string {
  const origin = variable ? `the variable ${variable}` : (scopeNames[scope ?? ''] ?? 'default');
  return sources.length > 0 ? `${origin} (${sources.join(', ')})` : origin;
}

/** Whether something stronger than the user's file decides it. */
export function isFixed({ variable, scope }: Setting): boolean {
  return Boolean(variable) || scope === 'SCOPE_SYSTEM' || scope === 'SCOPE_WORKSPACE';
}
