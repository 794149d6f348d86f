import { once } from "node:events";
import { createServer } from "node:http";
import { getRequestListener } from "@hono/node-server";
import { getConnInfo } from "@hono/node-server/conninfo";
import { errorCode, RowtideError } from "@rowtide/core";
import { Hono } from "hono";
import { etag } from "hono/etag";
import { secureHeaders } from "hono/secure-headers";
import { loadExport, type StaticFile } from "./pages.ts";

export interface ServeOptions {
  readonly host: string;
  readonly port: number;
  /** The folder of Next's static export. */
  readonly staticRoot: string;
  readonly api: (request: Request, peer?: string) => Promise<Response>;
}

export interface WebServer {
  close(): Promise<void>;
}

const CLOSE_GRACE_MS = 1000;
const API_PATHS = ["/api/*", "/applications/token", "/v1/applications/token", "/metrics", "/health/*"];

function routes(files: ReadonlyMap<string, StaticFile>, api: ServeOptions["api"]): Hono {
  const app = new Hono();
  // Whether the host has HTTPS is for a proxy in front to say. "no-referrer" would blank the Origin of our own forms.
  app.use(secureHeaders({ xFrameOptions: "DENY", strictTransportSecurity: false, referrerPolicy: "same-origin" }));
  for (const path of API_PATHS) app.all(path, (c) => api(c.req.raw, getConnInfo(c).remote.address));
  app.get("*", etag(), (c) => {
    const page = c.req.path.replace(/\/$/, "");
    const file = files.get(c.req.path) ?? files.get(`${page}.html`) ?? files.get(`${page}/index.html`);
    return file ? c.body(file.body, 200, file.headers) : c.notFound();
  });
  app.notFound((c) => {
    const file = files.get("/404.html");
    if (!file) return c.text("Not found", 404);
    const { ETag: _, ...headers } = file.headers;
    return c.body(file.body, 404, headers);
  });
  return app;
}

function listenError(error: unknown, { host, port }: ServeOptions): RowtideError {
  const code = errorCode(error);
  if (code === "EADDRINUSE") {
    return new RowtideError("PORT_IN_USE", `Another program already listens on port ${port}.`, {
      hint: "Stop that program, or set PORT to a free port.",
    });
  }
  return new RowtideError("CANNOT_LISTEN", `Rowtide cannot listen on ${host}, port ${port} (${code}).`, {
    hint:
      code === "EACCES"
        ? "Set PORT to 1024 or above."
        : "Set ROWTIDE_HOST to an address of this machine, such as 127.0.0.1, or 0.0.0.0 for all of them.",
    cause: error,
  });
}

/** Serves the web app's files, and passes the API's paths to `api`. */
export async function serve(options: ServeOptions): Promise<WebServer> {
  const app = routes(await loadExport(options.staticRoot), options.api);
  const server = createServer(getRequestListener(app.fetch, { overrideGlobalObjects: false }));
  await once(server.listen(options.port, options.host), "listening").catch((error: unknown) => {
    throw listenError(error, options);
  });
  return {
    async close(): Promise<void> {
      const impatience = setTimeout(() => server.closeAllConnections(), CLOSE_GRACE_MS);
      await once(server.close(), "close");
      clearTimeout(impatience);
    },
  };
}
