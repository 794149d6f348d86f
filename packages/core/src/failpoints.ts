import { channel } from "node:diagnostics_channel";

/** The moments around a commit at which a crash is hardest to survive. */
export const FAILPOINTS = [
  "before-commit",
  /** The rows and the checkpoint are written, and not yet durable. */
  "inside-commit",
  /** They are durable, and the destination has not tidied up. */
  "commit-durable",
  "before-acknowledge",
  "after-acknowledge",
  "before-publish",
  "after-publish",
] as const;
export type Failpoint = (typeof FAILPOINTS)[number];

/** Tests subscribe to it, to kill or freeze the process there. The product itself never does. */
export const failpoints = channel("rowtide:failpoint");

export function reach(failpoint: Failpoint): void {
  failpoints.publish(failpoint);
}
