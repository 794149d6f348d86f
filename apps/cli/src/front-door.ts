import { join } from "node:path";
import type { Platform } from "@rowtide/control";
import { serve } from "@rowtide/web";
import { browserUrl, type Environment } from "./environment.ts";
import type { Lifetime } from "./lifetime.ts";

export interface FrontDoor {
  /** Lets requests through to the API, and tells the user where to go. */
  open(platform: Platform): Promise<void>;
}

function notReady(): Response {
  const problem = {
    type: "about:blank",
    title: "Service Unavailable",
    status: 503,
    code: "NOT_READY",
    detail: "Rowtide is starting or stopping.",
    hint: "Try again in a moment.",
  };
  return Response.json(problem, { status: 503, headers: { "Content-Type": "application/problem+json" } });
}

export function setupLink(environment: Environment, token: string): string {
  return `${browserUrl(environment)}/setup#token=${token}`;
}

/** Takes the port at once, so that a busy one is reported before anything slow begins. */
export async function listen(environment: Environment, lifetime: Lifetime): Promise<FrontDoor> {
  let opened: Platform | undefined;
  const server = await serve({
    host: environment.host,
    port: environment.port,
    staticRoot: join(import.meta.dirname, "web"),
    api: async (request, peer) => (opened && !lifetime.signal.aborted ? opened.fetch(request, peer) : notReady()),
  });
  lifetime.defer(() => server.close());
  return {
    async open(platform: Platform): Promise<void> {
      const token = await platform.setupToken();
      const firstVisit = token
        ? `\nSet the admin password with this one-time link:\n\n  ${setupLink(environment, token)}\n`
        : "";
      console.log(`\nRowtide is running at ${browserUrl(environment)}\n${firstVisit}`);
      opened = platform;
    },
  };
}
