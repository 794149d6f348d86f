import { isDeepStrictEqual } from "node:util";
import { Refusal } from "../problems.ts";
import type { Settings } from "./connectors.ts";
import { weakensTls } from "./tls-strength.ts";

const TUNNEL = "tunnel_method";
/** The settings that decide which server is reached, in any connector. */
const ADDRESS =
  /(^|_)(host|hostname|port|url|uri|servers?|endpoint|(sub)?domain)$|[a-z](Host|Url|Endpoint)$|^tunnel_method$/;

function addressIn(settings: unknown): Settings {
  const entries = Object.entries(settings ?? {}).flatMap(([name, value]): [string, unknown][] => {
    if (typeof value !== "object" || (Array.isArray(value) && ADDRESS.test(name)))
      return ADDRESS.test(name) ? [[name, serverNamedBy(name, value)]] : [];
    return Object.entries(addressIn(value)).map(([inner, server]) => [`${name}.${inner}`, server]);
  });
  return Object.fromEntries(entries);
}

function serverNamedBy(name: string, value: unknown): unknown {
  const text = String(value).toLowerCase();
  return name.endsWith("url") && URL.canParse(text) ? new URL(text).origin : text;
}

function tunnelIn(settings: Settings | undefined): Settings {
  return (settings?.[TUNNEL] ?? {}) as Settings;
}

function hostKeyIn(settings: Settings | undefined): unknown {
  return tunnelIn(settings).tunnel_host_key;
}

export function lacksHostKey(settings: Settings): boolean {
  return Boolean(tunnelIn(settings).tunnel_host) && !hostKeyIn(settings);
}

/** Airbyte's clients know no host key and leave it out of every edit, which must not unpin it. */
export function keepingHostKey(stored: Settings | undefined, edited: Settings): Settings {
  const [before, after] = [stored, edited]
    .map(tunnelIn)
    .map(({ tunnel_host, tunnel_port }) => addressIn({ tunnel_host, tunnel_port }));
  const tunnel_host_key = hostKeyIn(stored);
  if (!tunnel_host_key || !lacksHostKey(edited) || !isDeepStrictEqual(before, after)) return edited;
  return { ...edited, [TUNNEL]: { ...tunnelIn(edited), tunnel_host_key } };
}

/**
 * Whoever may edit settings must not learn a saved secret by having it sent to a server of theirs. `paths` lead to the
 * secrets that `edited` has taken from `stored`.
 */
export function requireSameServer(stored: Settings, edited: Settings, paths: readonly string[][]): void {
  // The first key is pinned when the server is met. Another key lets another server stand in for it.
  const isRepinned = Boolean(hostKeyIn(stored)) && hostKeyIn(stored) !== hostKeyIn(edited);
  const moved = paths.filter(([first]) => {
    // The SSH server's own secrets go no further than it.
    const [before, after] = first === TUNNEL ? [stored[TUNNEL], edited[TUNNEL]] : [stored, edited];
    return isRepinned || weakensTls(before, after) || !isDeepStrictEqual(addressIn(before), addressIn(after));
  });
  if (moved.length === 0) return;
  const names = moved.map((path) => path.join(".")).join(", ");
  throw new Refusal(
    400,
    "SECRET_REQUIRED",
    `The settings now name another server, or trust it on weaker terms, so no saved secret is sent: ${names}.`,
    "Give each of these again in the same request, or null to remove it.",
    moved.map((path) => ({
      path: ["configuration", ...path],
      message: "Enter it again, as the server or its TLS has changed",
    })),
  );
}
