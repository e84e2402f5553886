import { forgetToken, useToken } from './token';

interface ErrorBody {
  error?: string;
  code?: string;
  details?: { '@type': string }[];
}

export class ApiError extends Error {
  constructor(
    /** 0 when the server could not be reached. */
    readonly status: number,
    readonly body: ErrorBody,
  ) {
    super(body.error ?? `The server answered with status ${status}.`);
  }
}

/** Whether asking again later could help. */
export function isTransient(error: unknown): boolean {
  return !(error instanceof ApiError) || error.status === 0 || error.status >= 500;
}

/** Whether the server, or a proxy's way to it, is down. */
export function isOutage(error: unknown): boolean {
  return error instanceof ApiError && [0, 502, 503, 504].includes(error.status);
}

/** The milliseconds to wait after so many failures. */
export const backoff = (failures: number): number => Math.min(200 * 2 ** failures, 4000);

export function hasCode(error: unknown, code: string): boolean {
  return error instanceof ApiError && error.body.code === code;
}

/** The detail of an error that is a message of the named type. */
export function errorDetail(error: unknown, type: string): object | undefined {
  return error instanceof ApiError ? error.body.details?.find((detail) => detail['@type'].endsWith(type)) : undefined;
}

/** A template tag that keeps each value within its path segment or query parameter. */
export function url(parts: TemplateStringsArray, ...values: (string | number | undefined)[]): string {
  return String.raw(parts, ...values.map((value) => encodeURIComponent(value ?? '')));
}

export async function request(path: string, init: RequestInit = {}): Promise<Response> {
  const { token } = useToken.getState();
  let response: Response;
  try {
    response = await fetch(path, {
      ...init,
      // Chromium's cache would make a second request for a stream wait until the first ends.
      cache: 'no-store',
      headers: { authorization: `Bearer ${token ?? ''}`, 'content-type': 'application/json' },
    });
  } catch {
    throw new ApiError(0, { error: 'The server cannot be reached.' });
  }
  if (response.ok) return response;
  if (response.status === 401 && token && token === useToken.getState().token) forgetToken({ refused: true });
  throw new ApiError(response.status, (await response.json().catch(() => ({}))) as ErrorBody);
}

async function json<Reply>(path: string, init?: RequestInit): Promise<Reply> {
  return (await (await request(path, init)).json()) as Reply;
}

export const get = <Reply>(path: string, signal?: AbortSignal) => json<Reply>(path, { signal });
export const post = <Reply>(path: string, body: object = {}) =>
  json<Reply>(path, { method: 'POST', body: JSON.stringify(body) });
export const patch = <Reply>(path: string, body: object) =>
  json<Reply>(path, { method: 'PATCH', body: JSON.stringify(body) });
export const remove = <Reply>(path: string) => json<Reply>(path, { method: 'DELETE', keepalive: true });
