import { createApp } from "./api/app.ts";
import type { CreatedApplication, DemoStarted } from "./api-types.ts";
import { needsSetup, resetAdmin } from "./auth/admin.ts";
import { createApplication, issueCredential } from "./auth/credentials.ts";
import type { PlatformConfig } from "./config.ts";
import { startDemo } from "./demo/demo.ts";
import { parse } from "./problems.ts";
import { writeLog } from "./report.ts";
import { named } from "./schemas/access.ts";
import { openServices } from "./services.ts";

export interface Platform {
  /** The HTTP API. `peer` is the client's IP address. */
  fetch(request: Request, peer?: string): Promise<Response>;
  /** A fresh one-time token that sets the admin's password, or null once that is set. */
  setupToken(): Promise<string | null>;
  /** Forgets the admin's password, signs every browser out, and gives a set-up token. */
  resetAdmin(): Promise<string>;
  createApplication(name: string): Promise<CreatedApplication>;
  /** Safe to repeat. */
  startDemo(): Promise<DemoStarted>;
  close(): Promise<void>;
}

/** Pages and probes read all the time, so only a request that may change something is worth a line by default. */
function logRequest({ method, url }: Request, { status }: Response, durationMs: number): void {
  const { pathname } = new URL(url);
  writeLog(method === "GET" || method === "HEAD" ? "debug" : "info", `${method} ${pathname}`, { status, durationMs });
}

/** Migrates the store if it is behind, and refuses a secret key that is not the store's. */
export async function openPlatform(config: PlatformConfig): Promise<Platform> {
  const services = await openServices(config);
  const { store } = services;
  const app = createApp(services);
  return {
    async fetch(request: Request, peer?: string): Promise<Response> {
      const began = Date.now();
      const response = await app.fetch(request, { peer });
      logRequest(request, response, Date.now() - began);
      return response;
    },
    setupToken: async () => ((await needsSetup(store)) ? (await issueCredential(store, "setup")).secret : null),
    resetAdmin: () => resetAdmin(store),
    createApplication: async (name) => createApplication(services, parse(named, { name }).name),
    startDemo: () => startDemo(services),
    close: services.close,
  };
}
