import { Refusal } from "../problems.ts";

const ATTEMPTS_PER_WINDOW = 10;
export const SIGN_IN_WINDOW_SECONDS = 60;

export function tooManyAttempts(): Refusal {
  const message = "There were too many failed attempts to sign in.";
  return new Refusal(429, "TOO_MANY_ATTEMPTS", message, "Try again in a minute.");
}

/** Counts failures in this process, for a minute from each key's first. */
export class Failures {
  private readonly windows = new Map<string, { count: number; readonly end: NodeJS.Timeout }>();

  /** Throws if there were too many under this key. The caller sees to it that keys are few. */
  requireFew(key: string): void {
    if ((this.windows.get(key)?.count ?? 0) >= ATTEMPTS_PER_WINDOW) throw tooManyAttempts();
  }

  add(key: string): void {
    const open = this.windows.get(key);
    if (open) open.count++;
    else {
      const end = setTimeout(() => this.windows.delete(key), SIGN_IN_WINDOW_SECONDS * 1000).unref();
      this.windows.set(key, { count: 1, end });
    }
  }

  /** Takes one back. */
  remove(key: string): void {
    const open = this.windows.get(key);
    if (!open || --open.count > 0) return;
    clearTimeout(open.end);
    this.windows.delete(key);
  }
}
