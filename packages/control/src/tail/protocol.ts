/**
 * The API and the workers may share nothing but the store, so a tail travels in its notifications, which reach no
 * table. They are sealed, since the store may log its statements.
 */
import type { TableName } from "@rowtide/core";
import type { Operation, TailedChange } from "@rowtide/engine";
import type { Vault } from "../store/vault.ts";

/** Where workers hear of watches. */
export const WATCH_CHANNEL = "rowtide_watch";
/** Where a worker that has just come asks for them. */
export const ROLL_CALL_CHANNEL = "rowtide_watch_roll_call";
/** A watch is announced this often, and a worker forgets one that is not, since its process may have died. */
export const [RENEWAL_MS, LEASE_MS] = [2000, 15_000];

/** PostgreSQL takes less than 8000 bytes in one notification. */
const PARTS = /.{1,7900}/gs;
const END = "\n";

export interface Watch {
  /** Where its reports go. */
  readonly channel: string;
  readonly connectionId: string;
  readonly stream?: TableName;
  readonly operation?: Operation;
  readonly hasEnded?: true;
}

/** A worker answers each announcement with one, also if it is empty. */
export interface Report {
  readonly changes: readonly TailedChange[];
  readonly skipped: number;
}

/** They must be sent in one transaction, which keeps them together. */
export function partsOf(vault: Vault, report: Report): string[] {
  return (vault.seal(report) + END).match(PARTS)!;
}

/** Returns what takes each part, and gives the report at its last. */
export function reportJoiner(vault: Vault): (part: string) => Report | undefined {
  let sealed = "";
  return (part) => {
    sealed += part;
    if (!part.endsWith(END)) return undefined;
    const whole = sealed.trimEnd();
    sealed = "";
    return vault.open(whole) as Report;
  };
}
