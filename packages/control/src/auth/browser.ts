import { createHmac, randomUUID, timingSafeEqual } from "node:crypto";
import type { Context } from "hono";
import { getCookie, setCookie } from "hono/cookie";
import { Refusal } from "../problems.ts";
import type { Services } from "../services.ts";
import type { CredentialRow } from "../store/store.ts";
import { passwordHashIn } from "./admin.ts";
import { findCredential, issueCredential, LIFETIME_SECONDS } from "./credentials.ts";
import { addressOf, type Visitor } from "./sign-in-limit.ts";

/** `browser` lets nobody in. It only tells that this browser has known the present password. */
type Cookie = "session" | "browser";
const BROWSER_SECONDS = 365 * 86_400;

/** Browsers keep cookies by host and not by port, so each installation has a name of its own. */
function cookieName({ workspaceId }: Services, cookie: Cookie): string {
  return `rowtide_${cookie}_${workspaceId.slice(0, 8)}`;
}

function writeCookie(services: Services, http: Context, cookie: Cookie, value: string, maxAge: number): void {
  const { req } = http;
  const clues = [req.url, req.header("x-forwarded-proto"), req.header("origin")];
  const secure = clues.some((clue) => clue?.toLowerCase().startsWith("https"));
  setCookie(http, cookieName(services, cookie), value, {
    httpOnly: true,
    sameSite: "Strict",
    path: "/",
    secure,
    maxAge,
  });
}

export async function findSession(services: Services, http: Context): Promise<CredentialRow | null> {
  const secret = getCookie(http, cookieName(services, "session"));
  return secret ? findCredential(services.store, ["session"], secret) : null;
}

/** Keyed by the password's salted hash, so that a new password forgets every browser. */
async function signatureOf({ store }: Services, id: string): Promise<string> {
  return createHmac("sha256", (await passwordHashIn(store)) ?? randomUUID())
    .update(id)
    .digest("hex");
}

export async function visitorOf(services: Services, http: Context): Promise<Visitor> {
  const cookie = getCookie(http, cookieName(services, "browser")) ?? "";
  const [, id, signature] = /^([\w-]{36})\.([\da-f]{64})$/.exec(cookie) ?? [];
  const isKnown = id && timingSafeEqual(Buffer.from(signature!), Buffer.from(await signatureOf(services, id)));
  return { address: addressOf(http), browserId: isKnown ? id : undefined };
}

export async function startSession(services: Services, http: Context): Promise<void> {
  const { secret } = await issueCredential(services.store, "session");
  writeCookie(services, http, "session", secret, LIFETIME_SECONDS.session);
  const id = randomUUID();
  writeCookie(services, http, "browser", `${id}.${await signatureOf(services, id)}`, BROWSER_SECONDS);
}

export async function endSession(services: Services, http: Context): Promise<void> {
  const session = await findSession(services, http);
  if (session) await services.store.credential.deleteMany({ where: { id: session.id } });
  writeCookie(services, http, "session", "", 0);
}

/** SameSite is not enough: another port of the same host counts as the same site. */
export function requireSameOrigin({ req }: Context): void {
  const site = req.header("sec-fetch-site");
  const origin = req.header("origin");
  if (site) {
    if (site === "same-origin" || site === "none") return;
  } else {
    // Browsers send Sec-Fetch-Site only to https and localhost. A write with no Origin either is not a browser's.
    const hosts = [req.header("x-forwarded-host"), req.header("host") ?? new URL(req.url).host];
    if (!origin || (URL.canParse(origin) && hosts.includes(new URL(origin).host))) return;
  }
  const hint = "Use a bearer token from other sites. Behind a proxy, pass the Host header on.";
  throw new Refusal(403, "CROSS_ORIGIN_REQUEST", "This request comes from another site.", hint);
}
