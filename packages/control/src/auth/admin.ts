import { randomBytes, scrypt, timingSafeEqual } from "node:crypto";
import { Refusal } from "../problems.ts";
import { INSTALLATION } from "../services.ts";
import type { Store } from "../store/store.ts";
import { findCredential, issueCredential } from "./credentials.ts";
import { countAttempt, type Visitor } from "./sign-in-limit.ts";

/** One of the settings that OWASP's password storage guide gives as equal, chosen for its 32 MiB of memory. */
const COST = { N: 2 ** 15, r: 8, p: 3 };

function stretch(password: string, salt: string, cost: typeof COST): Promise<Buffer> {
  return new Promise((resolve, reject) => {
    // Keyboards differ in how they compose accented letters.
    scrypt(password.normalize("NFKC"), salt, 32, { ...cost, maxmem: 256 * cost.N * cost.r }, (error, key) =>
      error ? reject(error) : resolve(key),
    );
  });
}

async function hashPassword(password: string): Promise<string> {
  const salt = randomBytes(16).toString("hex");
  return ["scrypt", COST.N, COST.r, COST.p, salt, (await stretch(password, salt, COST)).toString("hex")].join("$");
}

async function matches(password: string, hash: string): Promise<boolean> {
  const [, N, r, p, salt, key] = hash.split("$");
  const cost = { N: Number(N), r: Number(r), p: Number(p) };
  return timingSafeEqual(await stretch(password, salt!, cost), Buffer.from(key!, "hex"));
}

export async function passwordHashIn(store: Store): Promise<string | null> {
  return (await store.installation.findUniqueOrThrow({ where: INSTALLATION })).passwordHash;
}

export async function needsSetup(store: Store): Promise<boolean> {
  return (await passwordHashIn(store)) === null;
}

/** Forgets the password, signs every browser out, and gives a token that sets a new password. */
export function resetAdmin(store: Store): Promise<string> {
  return store.$transaction(async (tx) => {
    await tx.installation.update({ where: INSTALLATION, data: { passwordHash: null } });
    await tx.credential.deleteMany({ where: { kind: { in: ["setup", "session"] } } });
    return (await issueCredential(tx, "setup")).secret;
  });
}

export async function setPassword(store: Store, token: string, password: string): Promise<void> {
  if (await findCredential(store, ["setup"], token)) {
    const data = { passwordHash: await hashPassword(password), signInAttempts: 0 };
    const [set] = await store.$transaction([
      store.installation.updateMany({ where: { passwordHash: null }, data }),
      store.credential.deleteMany({ where: { kind: "setup" } }),
    ]);
    if (set.count === 1) return;
  }
  const hint = "Sign in with the password. If none is set yet, restart Rowtide and open the link that it prints.";
  throw new Refusal(401, "INVALID_SETUP_TOKEN", "This set-up link is wrong, used or expired.", hint);
}

export async function verifyPassword(store: Store, password: string, visitor: Visitor): Promise<void> {
  const passwordHash = await passwordHashIn(store);
  if (!passwordHash) {
    throw new Refusal(
      409,
      "SETUP_REQUIRED",
      "No password is set yet.",
      "Open the link that Rowtide printed at its start.",
    );
  }
  const takeBack = await countAttempt(store, visitor);
  if (!(await matches(password, passwordHash))) {
    throw new Refusal(
      401,
      "WRONG_PASSWORD",
      "The password is wrong.",
      "If it is forgotten, run `rowtide reset-password`; in a checkout, `npm run rowtide -- reset-password`.",
    );
  }
  takeBack();
}
