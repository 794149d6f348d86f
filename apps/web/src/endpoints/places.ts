import type { Traits } from "@rowtide/control/api-types";
import type { Endpoint } from "./roles.ts";

/** The file, folder, database or server of an endpoint. A path setting lies under the local root, which `/local` also names. */
export function placeOf({ configuration }: Endpoint, localRoot: string): string {
  const { host, port, database, destination_path: path, bootstrap_servers: brokers, url } = configuration;
  if (brokers) return String(brokers);
  // The rest of a webhook's address often holds a token.
  if (url) return URL.canParse(String(url)) ? new URL(String(url)).host : "its address";
  // A host that is a path is the folder of a Unix socket, which says little.
  if (host) return String(host).startsWith("/") ? String(database) : `${host}:${port}/${database}`;
  const names = String(path)
    .split(/[/\\]/)
    .filter((name) => name !== "" && name !== ".");
  const isMounted = String(path).startsWith("/") && names[0] === "local";
  return [localRoot, ...names.slice(isMounted ? 1 : 0)].join("/");
}

function shellWord(text: string): string {
  return /^[\w@%:./-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;
}

type Reading = NonNullable<Traits["reading"]>;

/** Fills a connector's words on how to look at what a destination holds. */
export function readingOf({ holder, command, advice }: Reading, destination: Endpoint, localRoot: string): Reading {
  const place = placeOf(destination, localRoot);
  const values: Endpoint["configuration"] = { ...destination.configuration, place, name: place.split("/").at(-1) };
  const fill = (text: string, quote: (value: string) => string): string =>
    text.replace(/\{(\w+)\}/g, (_, key: string) => quote(String(values[key])));
  return { holder: fill(holder, String), command: command && fill(command, shellWord), advice };
}
