import type { Page, Problem } from "@rowtide/control/api-types";

export const API_ROOT = "/api/public/v1";

export type FieldErrors = NonNullable<Problem["errors"]>;
type Method = "GET" | "POST" | "PUT" | "PATCH" | "DELETE";

/** A problem from the API, or one found before asking it. */
export class ApiError extends Error {
  readonly status: number | undefined;
  readonly code: string | undefined;
  readonly hint: string | undefined;
  readonly errors: FieldErrors;
  /** Where in a view's SQL the fault lies. */
  readonly position: number | undefined;

  constructor(problem: Partial<Problem>) {
    super(problem.detail);
    this.status = problem.status;
    this.code = problem.code;
    this.hint = problem.hint;
    this.errors = problem.errors ?? [];
    this.position = problem.position;
  }
}

export function refuseInvalid(errors: FieldErrors): void {
  if (errors.length > 0) throw new ApiError({ detail: errors.map(({ message }) => message).join(". "), errors });
}

function unreachable(): never {
  throw new ApiError({ detail: "Rowtide does not answer.", hint: "Check that it is running, then try again." });
}

async function request(path: string, init: RequestInit): Promise<Response> {
  const response = await fetch(API_ROOT + path, init).catch(unreachable);
  // What is not JSON comes from a proxy that could not reach Rowtide.
  if (!response.ok) throw new ApiError((await response.json().catch(unreachable)) as Problem);
  return response;
}

export async function api<Answer = void>(method: Method, path: string, body?: unknown): Promise<Answer> {
  const content = body ? { headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) } : {};
  const response = await request(path, { method, ...content });
  return (response.status === 204 ? undefined : await response.json().catch(unreachable)) as Answer;
}

/** An answer that goes on, with one item of JSON on each line. */
export async function* apiLines<Item>(path: string, signal: AbortSignal): AsyncGenerator<Item> {
  const reader = (await request(path, { signal })).body!.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  for (;;) {
    const { done, value } = await reader.read().catch(unreachable);
    if (done) return;
    const lines = (unfinished + value).split("\n");
    unfinished = lines.pop()!;
    for (const line of lines) yield JSON.parse(line);
  }
}

export async function listAll<Item>(path: string): Promise<Item[]> {
  const items: Item[] = [];
  for (;;) {
    const page = await api<Page<Item>>(
      "GET",
      `${path}${path.includes("?") ? "&" : "?"}limit=1000&offset=${items.length}`,
    );
    items.push(...page.data);
    if (!page.next) return items;
  }
}

export function itemPath(collection: string, id: string): string {
  return `${collection}/${encodeURIComponent(id)}`;
}
