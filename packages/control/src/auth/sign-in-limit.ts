import { isIPv6 } from "node:net";
import type { Context } from "hono";
import { INSTALLATION } from "../services.ts";
import type { Store } from "../store/store.ts";
import { Failures, SIGN_IN_WINDOW_SECONDS, tooManyAttempts } from "./attempts.ts";

/** For all browsers that have never signed in, together. It takes ten addresses to use these up. */
const STRANGERS_ATTEMPTS_PER_WINDOW = 100;
const PRIVATE_ADDRESS = /^(127\.|10\.|192\.168\.|172\.(1[6-9]|2\d|3[01])\.|::1$|f[cd]\w\w:)/i;

/** Who tries to sign in. */
export interface Visitor {
  readonly address: string;
  /** Set for a browser that has signed in before. */
  readonly browserId: string | undefined;
}

/** A proxy is believed only on a private network, and only about the hop that it has seen itself. */
export function addressOf({ env, req }: Context): string {
  const plain = (address: string = ""): string => address.trim().replace(/^::ffff:(?=\d+\.)/i, "");
  const peer = plain(env?.peer);
  const address = (PRIVATE_ADDRESS.test(peer) && plain(req.header("x-forwarded-for")?.split(",").at(-1))) || peer;
  if (!isIPv6(address)) return address.slice(0, 64);
  // One machine has a whole /64 to choose from.
  const [start = [], end = []] = address.split("::").map((half) => half.split(":").filter(Boolean));
  return [...start, ...Array(8 - start.length - end.length).fill("0"), ...end].slice(0, 4).join(":");
}

const failuresOf = new WeakMap<Store, Failures>();

/**
 * Counts an attempt before the hash is worked out, and gives the call that takes it back. A browser that has signed in
 * before has a count of its own, so strangers cannot keep it out.
 */
export async function countAttempt(store: Store, { address, browserId }: Visitor): Promise<() => void> {
  const failures = failuresOf.get(store) ?? new Failures();
  failuresOf.set(store, failures);
  const key = browserId ? `browser ${browserId}` : `address ${address}`;
  failures.requireFew(key);
  failures.add(key);
  const takeBack = (): void => failures.remove(key);
  if (browserId) return takeBack;
  await store.installation.updateMany({
    where: { signInWindow: { lt: new Date(Date.now() - SIGN_IN_WINDOW_SECONDS * 1000) } },
    data: { signInWindow: new Date(), signInAttempts: 0 },
  });
  const data = { signInAttempts: { increment: 1 } };
  const { signInAttempts } = await store.installation.update({ where: INSTALLATION, data });
  if (signInAttempts <= STRANGERS_ATTEMPTS_PER_WINDOW) return takeBack;
  takeBack();
  throw tooManyAttempts();
}
