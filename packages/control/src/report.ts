import { toRowtideError } from "@rowtide/core";

const QUIET_MS = 60_000;
const recent = new Set<string>();

/** Prints a fault that belongs to no job and no request. One that lasts is printed once a minute. */
export function reportFault(doing: string, error: unknown): void {
  const { code, message } = toRowtideError(error);
  const line = `${doing} failed: ${code} ${message.trim()}`;
  if (recent.has(line)) return;
  recent.add(line);
  setTimeout(() => recent.delete(line), QUIET_MS).unref();
  console.error(line);
}
